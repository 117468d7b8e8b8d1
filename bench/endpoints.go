package main

import (
	"context"
	"net/http"
	"testing"

	"github.com/payonce/payonce"
)

// route is an endpoint with a fixed answer, and what bare net/http sends it.
type route struct {
	method, path string
	in           any
	answer       string
}

// typed pairs a method with a bare call that decodes into Out.
func typed[Out, Params, Result any](t *testing.T, name string, r route, params Params,
	method func(*payonce.Client) func(context.Context, Params, ...payonce.CallOption) (Result, error),
) feature {
	ctx, server := context.Background(), inMemory(answering(http.StatusOK, r.answer))
	call, b := method(server.client(t, payonce.Config{})), server.bare(t, settings{})
	return feature{
		name,
		func() error { return errOf(call(ctx, params, withKey)) },
		func() error { return b.call(ctx, r.method, r.path, savedKey, r.in, new(Out)) },
	}
}

// method is the shape of every typed method.
type method[Params, Result any] = func(context.Context, Params, ...payonce.CallOption) (*Result, error)

type (
	depositIn struct {
		Asset  string `json:"asset"`
		Chain  string `json:"chain"`
		Amount string `json:"amount,omitempty"`
	}
	checkIn struct {
		Subject string `json:"subject"`
		Asset   string `json:"asset"`
		Address string `json:"address"`
	}
	checkOut struct {
		ID     string `json:"check_id"`
		Status string `json:"status"`
	}
	webhookIn struct {
		URL string `json:"url"`
	}
	notificationOut struct{ ID, URL, Secret, Code string }
)

const checkAnswer = `{"check_id":"chk_01HXYZ4K7M2Q9R5T8V3W6Y0B1C","status":"clear"}`

var (
	theCheck       = checkIn{"address", "ETH", address}
	theCheckParams = payonce.CheckParams{Subject: "address", Asset: "ETH", Address: address}
)

func withdrawals(c *payonce.Client) method[payonce.WithdrawalParams, payonce.Withdrawal] {
	return c.Withdrawals.Create
}

func endpointFeatures(t *testing.T) []feature {
	const (
		post, remove = http.MethodPost, http.MethodDelete
		hookURL      = "https://shop.example/hooks"
		hook         = `{"id":"wh_1","url":"` + hookURL + `","secret":"whsec_4K7M2Q9R5T8V3W6Y0B1C"}`
	)
	type client = *payonce.Client
	empty := struct{}{}
	return []feature{
		typed[receipt](t, "Deposits.Create", route{post, "/v1/deposits", &depositIn{"USDT", "ethereum", ""}, theReceipt},
			payonce.DepositParams{Asset: "USDT", Chain: "ethereum"},
			func(c client) method[payonce.DepositParams, payonce.Deposit] { return c.Deposits.Create }),
		typed[receipt](t, "Withdrawals.Create", route{post, withdrawalPath, &thePayout, theReceipt}, theParams, withdrawals),
		typed[receipt](t, "Charges.Create", route{post, "/v1/charges", &depositIn{"USDT", "ethereum", "125.50"}, theReceipt},
			payonce.ChargeParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50"},
			func(c client) method[payonce.ChargeParams, payonce.Charge] { return c.Charges.Create }),
		typed[receipt](t, "WebhookDeliveries.Replay", route{post, "/v1/webhook-deliveries/del_1/replay", empty, `{"id":"del_1","status":"pending"}`}, "del_1",
			func(c client) method[string, payonce.WebhookDelivery] { return c.WebhookDeliveries.Replay }),
		typed[checkOut](t, "Checks.Create", route{post, "/v1/checks", &theCheck, checkAnswer}, theCheckParams,
			func(c client) method[payonce.CheckParams, payonce.Check] { return c.Checks.Create }),
		typed[notificationOut](t, "Webhooks.Create", route{post, "/v1/webhooks", &webhookIn{hookURL}, hook}, payonce.WebhookParams{URL: hookURL},
			func(c client) method[payonce.WebhookParams, payonce.Webhook] { return c.Webhooks.Create }),
		typed[notificationOut](t, "Webhooks.Rotate", route{post, "/v1/webhooks/wh_1/rotate", empty, hook}, "wh_1",
			func(c client) method[string, payonce.Webhook] { return c.Webhooks.Rotate }),
		typed[notificationOut](t, "Webhooks.Delete", route{remove, "/v1/webhooks/wh_1", nil, `{"id":"wh_1"}`}, "wh_1",
			func(c client) method[string, payonce.Webhook] { return c.Webhooks.Delete }),
		typed[notificationOut](t, "Telegram.CreateLinkCode", route{post, "/v1/telegram/link-codes", empty, `{"id":"lc_1","code":"4K7M2Q"}`}, payonce.LinkCodeParams{},
			func(c client) method[payonce.LinkCodeParams, payonce.LinkCode] { return c.Telegram.CreateLinkCode }),
		typed[notificationOut](t, "Telegram.DeleteLink", route{remove, "/v1/telegram/links/tl_1", nil, `{"id":"tl_1"}`}, "tl_1",
			func(c client) method[string, payonce.TelegramLink] { return c.Telegram.DeleteLink }),
	}
}
