package main

import (
	"testing"

	"github.com/payonce/payonce/payoncetest"
)

func TestALostAnswerPaysOnce(t *testing.T) {
	sim := payoncetest.NewSimulator()
	sim.ScriptPath("/v1/withdrawals", payoncetest.AnswerLost) // Aeses pays, and the connection breaks
	cfg := sim.Config()
	cfg.KeyStore = payoncetest.NewMemoryStore()

	for range 2 {
		if _, err := payOrder(t.Context(), cfg); err != nil {
			t.Fatal(err)
		}
	}
	if n := sim.Withdrawals(); n != 1 {
		t.Fatalf("%d withdrawals", n)
	}
}
