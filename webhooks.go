package payonce

import (
	"context"
	"errors"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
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
	return invoke[Webhook](ctx, s.client, withParams(op.CreateWebhook, params), opts)
}

// Rotate replaces a webhook's secret: POST /v1/webhooks/{id}/rotate.
func (s WebhookService) Rotate(ctx context.Context, id string, opts ...CallOption) (*Webhook, error) {
	return invoke[Webhook](ctx, s.client, withID(op.RotateWebhook, id), opts)
}

// Delete removes a webhook: DELETE /v1/webhooks/{id}.
func (s WebhookService) Delete(ctx context.Context, id string, opts ...CallOption) (*Webhook, error) {
	return invoke[Webhook](ctx, s.client, withID(op.DeleteWebhook, id), opts)
}

func (p WebhookParams) appendJSON(buf []byte) ([]byte, error) {
	o := body.Open(buf, p.Extra)
	o.Text("url", p.URL)
	return o.Close()
}

func (w *Webhook) id() *string { return &w.ID }

// WebhookDeliveryService works on the webhooks that Aeses has sent.
type WebhookDeliveryService struct{ client *Client }

// WebhookDelivery is one sending of a webhook. Its fields are assumed, and empty
// if the answer lacks them.
type WebhookDelivery struct {
	Response `json:"-"`
	ID       string `json:"id"`
	Status   string `json:"status"`
}

// Replay has Aeses deliver a webhook again:
// POST /v1/webhook-deliveries/{id}/replay.
func (s WebhookDeliveryService) Replay(ctx context.Context, id string, opts ...CallOption) (*WebhookDelivery, error) {
	return invoke[WebhookDelivery](ctx, s.client, withID(op.ReplayDelivery, id), opts)
}

func (d *WebhookDelivery) id() *string { return &d.ID }
