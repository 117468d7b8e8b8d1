package payoncetest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
)

type webhookResult struct {
	ID     string `json:"id"`
	URL    string `json:"url"`
	Secret string `json:"secret,omitempty"`
}

func (s *Simulator) createWebhook(r *request) answer {
	var in struct{ URL string }
	if json.Unmarshal(r.body, &in) != nil || in.URL == "" {
		return leeriInvalid(r, "url", "is required.")
	}
	id := s.newID("wh")
	s.webhookURLs[resourceID{r.live(), id}] = in.URL
	return s.issueSecret(r, http.StatusCreated, webhookResult{ID: id, URL: in.URL})
}

func (s *Simulator) rotateWebhook(r *request) answer {
	url, ok := s.webhookURLs[resourceID{r.live(), r.pathID}]
	if !ok {
		return leeriNotFound(r)
	}
	return s.issueSecret(r, http.StatusOK, webhookResult{ID: r.pathID, URL: url})
}

// issueSecret answers with a new secret, which is left out of what is recorded.
func (s *Simulator) issueSecret(r *request, status int, webhook webhookResult) answer {
	s.effects.add(r, webhook.ID)
	withoutSecret := toJSON(webhook)
	webhook.Secret = "whsec_" + rand.Text()
	a := r.reply(status, webhook)
	a.replayBody = withoutSecret
	return a
}

func (s *Simulator) deleteWebhook(r *request) answer {
	webhook := resourceID{r.live(), r.pathID}
	if _, ok := s.webhookURLs[webhook]; !ok {
		return leeriNotFound(r)
	}
	delete(s.webhookURLs, webhook)
	s.effects.add(r, r.pathID)
	return r.noContent()
}

func (s *Simulator) createLinkCode(r *request) answer {
	id := s.newID("lc")
	s.effects.add(r, id)
	return r.reply(http.StatusCreated, map[string]string{"id": id, "code": s.newID("code")})
}

// deleteLink takes any ID once, since links are made in Telegram and not here.
func (s *Simulator) deleteLink(r *request) answer {
	link := resourceID{r.live(), r.pathID}
	if s.deadLinks[link] {
		return leeriNotFound(r)
	}
	s.deadLinks[link] = true
	s.effects.add(r, r.pathID)
	return r.noContent()
}

func leeriNotFound(r *request) answer {
	return r.refuse(http.StatusNotFound, "NOT_FOUND", "There is no such resource.")
}
