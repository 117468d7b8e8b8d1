package send

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// interpret reads a whole answer as the resource, or else as an error.
func (j *Job) interpret(reply Reply) Reply {
	if j.Endpoint.Webhook {
		reply = reply.scrubbed(j.Secrets)
	}
	if reply.Status/100 == 2 {
		if result, id, ok := j.resource(reply); ok {
			reply.IsResource, reply.ResourceID, reply.Result = true, id, result
			if j.Endpoint.Secret {
				reply.Replayed = reply.Secret == nil
			}
			return reply
		}
	}

	reply = reply.scrubbed(j.Secrets)
	said, enveloped := body.ReadError(reply.Body)
	if reply.Status/100 == 2 && said.Message == "" {
		said.Message = "the answer is not the expected resource"
	}
	reply.Enveloped, reply.Failure = enveloped, &op.Failure{
		Status:    reply.Status,
		Type:      said.Type,
		Code:      said.Code,
		Message:   said.Message,
		Parameter: said.Parameter,
		RequestID: cmp.Or(reply.RequestID, said.RequestID),
		Replayed:  reply.Replayed,
	}
	return reply
}

// resource reports whether a 2xx is what the endpoint returns.
func (j *Job) resource(reply Reply) (result any, id string, ok bool) {
	data := bytes.TrimLeft(reply.Body, " \t\r\n")
	if len(data) == 0 {
		return nil, "", j.Endpoint.AcceptsEmpty(first(reply.Header, "Content-Type"))
	}
	if data[0] != '{' && data[0] != '[' {
		return nil, "", false
	}
	if j.Decode != nil {
		result, id, ok = j.Decode(data)
	}
	if j.Decode == nil || ok && id == "" && !j.Endpoint.Batch {
		id, ok = body.ID(data, j.Endpoint.IDField)
	}
	return result, id, ok && j.Endpoint.Accepts(data, id, j.Key != "")
}

// scrubbed returns a reply that is safe to print or store. It keeps a webhook's
// secret aside.
func (r Reply) scrubbed(secrets body.Redactor) Reply {
	clean, secret, all := secrets.Scrub(r.Body)
	r.Body, r.Secret = clean, cmp.Or(r.Secret, secret)
	r.RequestID, r.ResourceID = all.Text(r.RequestID), all.Text(r.ResourceID)
	r.Header = scrubbedHeader(r.Header, all)
	return r
}

// scrubbedHeader copies the header only if it has a secret.
func scrubbedHeader(h http.Header, secrets body.Redactor) http.Header {
	var clean http.Header
	for name, values := range h {
		for i, value := range values {
			if text := secrets.Text(value); text != value {
				if clean == nil {
					clean = h.Clone()
				}
				clean[name][i] = text
			}
		}
	}
	if clean == nil {
		return h
	}
	return clean
}

// Storable returns the evidence with a success's secrets removed.
func (r *Report) Storable(secrets body.Redactor) op.Evidence {
	ev := r.Evidence
	if ev.Verdict == op.Accepted {
		ev.Last = Reply{Answer: ev.Last}.scrubbed(secrets).Answer
	}
	return ev
}
