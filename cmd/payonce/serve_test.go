package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPortAloneIsOnLoopback(t *testing.T) {
	for _, setting := range []string{"8080", ":8080", "localhost:8080", "127.0.0.1:8080"} {
		host, port, err := listenAddress(setting)
		require.NoError(t, err)
		assert.Equal(t, []string{"127.0.0.1", "8080"}, []string{host, port})
	}
	for _, setting := range []string{"", "localhost", "http://localhost:8080"} {
		_, _, err := listenAddress(setting)
		assert.ErrorContains(t, err, "127.0.0.1:8080")
	}
}

func TestOnlyALoopbackHostIsAnswered(t *testing.T) {
	handler := loopbackHostOnly(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for host, want := range map[string]int{
		"127.0.0.1:8080": 200, "LOCALHOST": 200, "[::1]:9": 200,
		"shop.invalid:8080": 403, "localhost.shop.invalid": 403, "127.0.0.1.shop.invalid": 403, "": 403,
	} {
		req, answer := httptest.NewRequest("GET", "/", nil), httptest.NewRecorder()
		req.Host = host
		handler.ServeHTTP(answer, req)
		assert.Equal(t, want, answer.Code, host)
	}
}

func TestTheConsoleTakesOnlyALoopbackAddress(t *testing.T) {
	for setting, allowed := range map[string]bool{":80": true, "[::1]:80": true, "0.0.0.0:80": false, "[::]:80": false, "shop.invalid:80": false} {
		_, _, err := consoleAddress(setting)
		assert.Equal(t, allowed, err == nil, setting)
	}
}
