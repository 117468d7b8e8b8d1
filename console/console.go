// Package console is a web page on which people look up, hold, release and
// resolve a client's operations.
//
// It has no login: mount it behind your own. It needs no script, loads nothing
// from elsewhere, and never calls a provider, so its client needs a KeyStore and
// namespaces but no API key.
package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/payonce/payonce"
)

// Config configures the console. With the zero value it only reads.
type Config struct {
	// Title heads every page. Name the environment in it, as in "Shop payouts
	// (live)". Default: "payonce".
	Title string

	// Operator names the person who made a request, and the name is kept with
	// each of their decisions. Take it from your login, never from anything that
	// a visitor can set. If Operator is nil or returns "", the person can only read.
	Operator func(*http.Request) string
}

const (
	// pageTimeout turns a store that hangs into a page that says so.
	pageTimeout = 30 * time.Second
	// searchTimeout is longer, since a search may read every record.
	searchTimeout = 5 * time.Minute
)

type console struct {
	Config
	client *payonce.Client
}

// New returns the console's handler. Pages are told apart by their query and not
// their path, so it can be mounted anywhere, with or without [http.StripPrefix].
func New(client *payonce.Client, cfg Config) http.Handler {
	cfg.Title = cmp.Or(cfg.Title, "payonce")
	c := &console{Config: cfg, client: client}

	guard := http.NewCrossOriginProtection()
	guard.SetDenyHandler(c.handler(func(*visit) page {
		return problem(http.StatusForbidden, "This request came from another site",
			"Nothing was changed. Open the console itself and try again there.")
	}))
	return guard.Handler(c.handler((*visit).route))
}

// A visit is one request being answered.
type visit struct {
	*console
	ctx      context.Context
	request  *http.Request
	query    url.Values
	operator string
	now      time.Time
	restore  *payonce.Decision // the restore that is in force, if any
}

func (c *console) handler(answer func(*visit) page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, request: r, query: r.URL.Query(), now: time.Now()}
		if c.Operator != nil {
			v.operator = strings.TrimSpace(c.Operator(r))
		}
		timeout := pageTimeout
		if v.query.Get("page") == "search" {
			timeout = searchTimeout
		}
		var cancel context.CancelFunc
		v.ctx, cancel = context.WithTimeout(r.Context(), timeout)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
		v.render(w, answer(v))
	})
}

func (v *visit) route() page {
	method := v.request.Method
	if method != http.MethodGet && method != http.MethodHead && (method != http.MethodPost || !v.query.Has("step")) {
		return problem(http.StatusMethodNotAllowed, "This page cannot be used that way", "Nothing was changed.")
	}
	restored, err := v.client.Operations.RestoredStatus(v.ctx)
	if err != nil {
		return v.failure(err)
	}
	if restored.InForce {
		v.restore = lastOf(restored.Decisions)
	}

	switch v.query.Get("page") {
	case "":
		return v.overview()
	case "list":
		return v.list()
	case "search":
		return v.search()
	case "operation":
		return v.operation()
	case "orders":
		return v.heldOrders()
	case "order", "group":
		return v.order()
	}
	return badLink()
}

// link gives the address of a page, from pairs of names and values. Empty values
// are left out.
func link(page string, pairs ...string) string {
	address := "?page=" + page
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			address += "&" + pairs[i] + "=" + url.QueryEscape(pairs[i+1])
		}
	}
	return address
}

func lastOf(decisions []payonce.Decision) *payonce.Decision {
	if len(decisions) == 0 {
		return new(payonce.Decision)
	}
	return &decisions[len(decisions)-1]
}
