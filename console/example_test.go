package console_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console"
	"github.com/payonce/payonce/payoncetest"
)

func ExampleNew() {
	// These stand for the merchant's own store and login.
	store := payoncetest.NewMemoryStore()
	signedInAs := func(*http.Request) string { return "finance" }
	requireLogin := func(next http.Handler) http.Handler { return next }

	client, err := payonce.New(payonce.Config{
		KeyStore: store,
		Aeses:    payonce.Account{Namespace: "shop-live"},
		Leeri:    payonce.Account{Namespace: "shop-live"},
	})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/admin/payouts/", requireLogin(console.New(client, console.Config{
		Title:    "Shop payouts (live)",
		Operator: signedInAs,
	})))

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/admin/payouts/", nil))
	fmt.Println(answer.Code)
	// Output: 200
}
