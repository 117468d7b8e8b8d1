package payonce

import "context"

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
	return invoke[WebhookDelivery](ctx, s.client, replayDelivery.withID(id), opts)
}

func (d *WebhookDelivery) id() *string { return &d.ID }
