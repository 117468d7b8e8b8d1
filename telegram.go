package payonce

import (
	"context"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// TelegramService links Telegram chats to a Leeri account.
type TelegramService struct{ client *Client }

// LinkCodeParams describes a link code. Leeri publishes no fields for it.
type LinkCodeParams struct {
	// Extra adds fields to the body.
	Extra map[string]any
}

// LinkCode is a code that links a chat. Its fields are assumed, and empty if the
// answer lacks them.
type LinkCode struct {
	Response `json:"-"`
	ID       string `json:"id"`
	Code     string `json:"code"`
}

// TelegramLink is a linked chat. Its ID is assumed, and empty if the answer
// lacks it.
type TelegramLink struct {
	Response `json:"-"`
	ID       string `json:"id"`
}

// CreateLinkCode makes a link code: POST /v1/telegram/link-codes.
func (s TelegramService) CreateLinkCode(ctx context.Context, params LinkCodeParams, opts ...CallOption) (*LinkCode, error) {
	return invoke[LinkCode](ctx, s.client, withParams(op.CreateLinkCode, params), opts)
}

// DeleteLink unlinks a chat: DELETE /v1/telegram/links/{id}.
func (s TelegramService) DeleteLink(ctx context.Context, id string, opts ...CallOption) (*TelegramLink, error) {
	return invoke[TelegramLink](ctx, s.client, withID(op.DeleteLink, id), opts)
}

func (p LinkCodeParams) appendJSON(buf []byte) ([]byte, error) {
	o := body.Open(buf, p.Extra)
	return o.Close()
}

func (c *LinkCode) id() *string     { return &c.ID }
func (l *TelegramLink) id() *string { return &l.ID }
