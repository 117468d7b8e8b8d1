package main

import (
	"bytes"
	"io"
	"maps"
	"net/http"
)

const (
	theID      = "wd_01HXYZ4K7M2Q9R5T8V3W6Y0B1C"
	theReceipt = `{"id":"` + theID + `","asset":"USDT","chain":"ethereum","amount":"125.50","address":"` + address + `","status":"pending"}`
)

// canned is a server that reads a request and gives a fixed answer. It does as
// little as it can, so that the time measured is the client's.
type canned struct {
	status int
	header http.Header // shared by every answer
	body   []byte
}

func answering(status int, body string) *canned {
	return &canned{status, http.Header{"Content-Type": {"application/json"}, "Request-Id": {"req_01HXYZ4K7M2Q9R5T8V3W6Y0B1D"}}, []byte(body)}
}

func paying() *canned { return answering(http.StatusCreated, theReceipt) }

func (c *canned) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }()
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return nil, err
		}
	}
	return &http.Response{
		StatusCode:    c.status,
		Header:        c.header,
		Body:          io.NopCloser(bytes.NewReader(c.body)),
		ContentLength: int64(len(c.body)),
		Request:       req,
	}, nil
}

func (c *canned) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body)
	maps.Copy(w.Header(), c.header)
	w.WriteHeader(c.status)
	_, _ = w.Write(c.body)
}

// roundTripper makes a function an http.RoundTripper.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
