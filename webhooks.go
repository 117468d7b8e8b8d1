package payonce

import (
	"context"
	"errors"
)

// ErrSecretNotShown is returned by [Webhook.Secret] when the answer had no
// secret, as after a replay.
var ErrSecretNotShown = errors.New("payonce: Leeri shows a webhook's secret only once; call Webhooks.Rotate with a new key to get another")

// WebhookService manages the webhooks of a Leeri account.
type WebhookService struct{ client *Client }

// WebhookParams describes a webhook. URL is required.
type WebhookParams struct {
	URL string
	// Extra adds or overrides fields of the body. A nil value removes one.
	Extra map[string]any
}

// Webhook is a URL that Leeri notifies. Its fields are assumed, and empty if the
// answer lacks them. Its secret is in no field, Raw included, so it is safe to
// print.
type Webhook struct {
	Response `json:"-"`
	ID       string `json:"id"`
	URL      string `json:"url"`
}

// Secret returns the webhook's secret, which only the first answer to Create or
// Rotate carries. Otherwise it returns [ErrSecretNotShown].
func (w *Webhook) Secret() (string, error) {
	if w.secret == nil {
		return "", ErrSecretNotShown
	}
	return *w.secret, nil
}

// Create registers a webhook: POST /v1/webhooks.
func (s WebhookService) Create(ctx context.Context, params WebhookParams, opts ...CallOption) (*Webhook, error) {
	return invoke[Webhook](ctx, s.client, createWebhook.withBody(params.appendJSON(nil)), opts)
}

// Rotate replaces a webhook's secret: POST /v1/webhooks/{id}/rotate.
func (s WebhookService) Rotate(ctx context.Context, id string, opts ...CallOption) (*Webhook, error) {
	return invoke[Webhook](ctx, s.client, rotateWebhook.withID(id), opts)
}

// Delete removes a webhook: DELETE /v1/webhooks/{id}.
func (s WebhookService) Delete(ctx context.Context, id string, opts ...CallOption) (*Webhook, error) {
	return invoke[Webhook](ctx, s.client, deleteWebhook.withID(id), opts)
}

func (p WebhookParams) appendJSON(buf []byte) ([]byte, error) {
	o := openObject(buf, p.Extra)
	o.text("url", p.URL)
	return o.close()
}

func (w *Webhook) id() *string { return &w.ID }
