package op

import (
	"strings"

	"github.com/payonce/payonce/internal/body"
)

// Endpoint is what the SDK knows about one route. It applies however the route is
// reached: by its typed method, by Do, or from a stored record.
type Endpoint struct {
	Kind     string
	Provider *Provider
	Method   string
	Pattern  string // the path, with at most one {id}; empty if the route is not listed

	IDField string // the field that a success must have, if any
	Batch   bool   // a failure may leave some items done
	Webhook bool   // the answer is a webhook, which must be safe to print
	Secret  bool   // the first success, and only that, shows a secret

	mayBeEmpty bool // a success may have no body
	ownCode    bool // a top-level "code" may be the resource's, not an error's
}

// The endpoints on the providers' pages.
var (
	CreateDeposit    = &Endpoint{Kind: "deposit", Provider: Aeses, Method: "POST", Pattern: "/v1/deposits", IDField: "id"}
	CreateWithdrawal = &Endpoint{Kind: "withdrawal", Provider: Aeses, Method: "POST", Pattern: "/v1/withdrawals", IDField: "id"}
	CreateCharge     = &Endpoint{Kind: "charge", Provider: Aeses, Method: "POST", Pattern: "/v1/charges", IDField: "id"}
	ReplayDelivery   = &Endpoint{Kind: "delivery_replay", Provider: Aeses, Method: "POST", Pattern: "/v1/webhook-deliveries/{id}/replay", mayBeEmpty: true}
	CreateCheck      = &Endpoint{Kind: "check", Provider: Leeri, Method: "POST", Pattern: "/v1/checks", IDField: "check_id"}
	CreateCheckBatch = &Endpoint{Kind: "check_batch", Provider: Leeri, Method: "POST", Pattern: "/v1/checks/batch", Batch: true}
	CreateWebhook    = &Endpoint{Kind: "webhook_create", Provider: Leeri, Method: "POST", Pattern: "/v1/webhooks", Webhook: true, Secret: true}
	RotateWebhook    = &Endpoint{Kind: "webhook_rotate", Provider: Leeri, Method: "POST", Pattern: "/v1/webhooks/{id}/rotate", Webhook: true, Secret: true}
	DeleteWebhook    = &Endpoint{Kind: "webhook_delete", Provider: Leeri, Method: "DELETE", Pattern: "/v1/webhooks/{id}", Webhook: true, mayBeEmpty: true}
	CreateLinkCode   = &Endpoint{Kind: "link_code", Provider: Leeri, Method: "POST", Pattern: "/v1/telegram/link-codes", ownCode: true}
	DeleteLink       = &Endpoint{Kind: "link_delete", Provider: Leeri, Method: "DELETE", Pattern: "/v1/telegram/links/{id}", mayBeEmpty: true}

	Endpoints = []*Endpoint{
		CreateDeposit, CreateWithdrawal, CreateCharge, ReplayDelivery, CreateCheck, CreateCheckBatch,
		CreateWebhook, RotateWebhook, DeleteWebhook, CreateLinkCode, DeleteLink,
	}

	// unlisted stands for each provider's other routes.
	unlisted = map[*Provider]*Endpoint{
		Aeses: {Kind: "other", Provider: Aeses, mayBeEmpty: true, ownCode: true},
		Leeri: {Kind: "other", Provider: Leeri, mayBeEmpty: true, ownCode: true},
	}
)

// Endpoint looks up a request whose path is canonical.
func (p *Provider) Endpoint(req Request) *Endpoint {
	path := req.scope()
	for _, e := range Endpoints {
		if e.Provider == p && e.Method == req.Method && e.matches(path) {
			return e
		}
	}
	return unlisted[p]
}

func (e *Endpoint) matches(path string) bool {
	prefix, suffix, hasID := strings.Cut(e.Pattern, "{id}")
	if !hasID {
		return path == e.Pattern
	}
	rest, hasPrefix := strings.CutPrefix(path, prefix)
	id, hasSuffix := strings.CutSuffix(rest, suffix)
	return hasPrefix && hasSuffix && !strings.Contains(id, "/")
}

// HasID reports whether the endpoint's path names a resource.
func (e *Endpoint) HasID() bool { return strings.Contains(e.Pattern, "{id}") }

// HonoursKeys reports whether the provider's page says that a key works here.
func (e *Endpoint) HonoursKeys() bool { return e.Pattern != "" || e.Provider.keysOnAnyPath }

// AcceptsEmpty reports whether a 2xx with no body is a success.
func (e *Endpoint) AcceptsEmpty(contentType string) bool {
	return e.mayBeEmpty && !strings.Contains(contentType, "html")
}

// Accepts reports whether the JSON body of a 2xx, which has the given ID, is the
// resource and not a gateway's error.
func (e *Endpoint) Accepts(data []byte, id string, keyed bool) bool {
	if strings.TrimSpace(id) != "" {
		// A GET may well read a resource that has failed.
		return !keyed || !body.HasError(data)
	}
	return e.IDField == "" && !body.HasError(data) && (e.ownCode || !body.IsFlatError(data))
}
