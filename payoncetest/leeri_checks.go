package payoncetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
)

const batchPath = "/v1/checks/batch"

type checkInput struct {
	Subject string `json:"subject"`
	Asset   string `json:"asset"`
	Address string `json:"address"`
}

type checkResult struct {
	ID     string `json:"check_id"`
	Status string `json:"status"`
	checkInput
}

// parseCheck returns the check that body asks for, or the first field it lacks.
func parseCheck(body []byte) (in checkInput, missing string) {
	_ = json.Unmarshal(body, &in) // whatever fails to decode stays empty
	switch {
	case in.Subject == "":
		missing = "subject"
	case in.Asset == "":
		missing = "asset"
	case in.Address == "":
		missing = "address"
	}
	return in, missing
}

func (s *Simulator) createCheck(r *request) answer {
	in, missing := parseCheck(r.body)
	if missing != "" {
		return leeriInvalid(r, missing, "is required.")
	}
	return s.runCheck(r, in)
}

func (s *Simulator) runCheck(r *request, in checkInput) answer {
	if s.credits == 0 {
		return r.refuse(http.StatusPaymentRequired, "INSUFFICIENT_CREDITS", "No check credits are left.")
	}
	if s.credits > 0 {
		s.credits--
	}
	result := checkResult{ID: s.newID("chk"), Status: cmp.Or(s.checkStatus[in.Address], "clear"), checkInput: in}
	if in.Address == PendingAddress {
		result.Status = "pending"
	}
	s.effects.add(r, result.ID)
	return r.reply(http.StatusCreated, result)
}

// createBatch validates every item, then runs them in order until one fails.
func (s *Simulator) createBatch(r *request) answer {
	var batch struct {
		Items []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(r.body, &batch) != nil || len(batch.Items) == 0 {
		return leeriInvalid(r, "items", "must list at least one check.")
	}
	inputs := make([]checkInput, len(batch.Items))
	for i, body := range batch.Items {
		var missing string
		if inputs[i], missing = parseCheck(body); missing != "" {
			return leeriInvalid(r, fmt.Sprintf("items[%d].%s", i, missing), "is required.")
		}
	}

	if r.fault == StoredErrorAfter {
		inputs = inputs[:(len(inputs)+1)/2]
	}
	results := make([]json.RawMessage, len(inputs))
	item := *r
	for i, in := range inputs {
		item.body, item.position = batch.Items[i], i
		a := s.runBatchItem(&item, in)
		if a.failed() {
			return a
		}
		results[i] = a.body
	}
	if r.fault == StoredErrorAfter {
		return r.internalError()
	}
	return r.reply(http.StatusCreated, map[string]any{"items": results})
}

// runBatchItem runs a check under a key derived from its batch's and its
// position, which stays recorded even if the batch then fails.
func (s *Simulator) runBatchItem(item *request, in checkInput) answer {
	if !item.hasKey {
		return s.runCheck(item, in)
	}
	scope := s.leeriScope(item)
	scope.item = item.position + 1
	if held := s.keys.get(scope); held != nil {
		if !held.matches(item) {
			return leeriConflict(item)
		}
		return *held.answer
	}
	a := s.runCheck(item, in)
	if !a.failed() {
		s.keys.claim(scope, item).answer = &a
	}
	return a
}
