package payoncetest

import (
	"fmt"
	"math/big"
	"strconv"
	"sync"
	"time"
)

// PendingAddress is Leeri's sandbox address, whose checks are always "pending".
const PendingAddress = "1PENDNGCHECKADDRESSFRSANDBXTEST99"

// Simulator plays one account at each of Aeses and Leeri. It is both an
// http.Handler and an http.RoundTripper, and is safe for concurrent use.
//
// It accepts any API key that is not empty or revoked. One that starts with
// "sk_live_" is in the live environment, and any other is in the sandbox.
type Simulator struct {
	mu sync.Mutex

	faults  faultPlan
	keys    keyTable
	effects effectLog
	limiter limiter

	latency     time.Duration
	keysByRoute bool

	revoked     map[string]bool
	balance     *big.Rat // nil is unlimited
	credits     int      // negative is unlimited
	checkStatus map[string]string
	webhookURLs map[resourceID]string
	deadLinks   map[resourceID]bool

	requests int
	serials  map[string]int // by ID prefix
}

// resourceID names a resource within its environment.
type resourceID struct {
	live bool
	id   string
}

// NewSimulator returns a simulator with no faults and unlimited funds. It
// holds no resources and needs no closing.
func NewSimulator() *Simulator {
	return &Simulator{
		faults:      faultPlan{broken: map[string]Fault{}, byPath: map[string][]Fault{}},
		keys:        keyTable{byScope: map[keyScope]*keyEntry{}},
		effects:     effectLog{byKey: map[string][]*Effect{}},
		revoked:     map[string]bool{},
		credits:     -1,
		checkStatus: map[string]string{},
		webhookURLs: map[resourceID]string{},
		deadLinks:   map[resourceID]bool{},
		serials:     map[string]int{},
	}
}

// SetBalance sets the funds that withdrawals of every asset draw on. A
// withdrawal over the balance gets a 402 insufficient_funds, which Aeses
// stores under its key. SetBalance panics unless amount is a plain decimal.
func (s *Simulator) SetBalance(amount string) {
	if !isDecimal(amount) {
		panic(fmt.Sprintf("payoncetest: balance %q is not a plain decimal such as 125.50", amount))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.balance, _ = new(big.Rat).SetString(amount)
}

// SetCheckCredits sets how many more checks Leeri will run; a negative n means
// no limit. A check past the limit gets a 402 INSUFFICIENT_CREDITS. A batch
// stops there with that answer, and its earlier items stay done.
func (s *Simulator) SetCheckCredits(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credits = n
}

// SetCheckStatus sets the status that new checks of address get in place of
// "clear". It does not change a recorded check, nor [PendingAddress].
func (s *Simulator) SetCheckStatus(address, status string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkStatus[address] = status
}

// RevokeKey makes both providers answer 401 to apiKey, without looking at the
// request's idempotency key.
func (s *Simulator) RevokeKey(apiKey string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked[apiKey] = true
}

// SetLatency holds back every answer for d, a 429 too, on top of any fault's
// wait. The work is still done when the request arrives.
func (s *Simulator) SetLatency(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latency = d
}

// ScopeKeysByRoute makes Leeri scope a key to a route, such as
// /v1/webhooks/{id}, and not to the ID in it. A key used on a second ID then
// gets the first one's answer, and does nothing. Leeri's page allows either
// reading. Call it before the first request.
func (s *Simulator) ScopeKeysByRoute() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keysByRoute = true
}

// Requests returns how many requests have reached the simulator, whatever it
// answered. A refused or lost request never does; a delayed one does on arrival.
func (s *Simulator) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// newID returns prefix_1, then prefix_2, and so on.
func (s *Simulator) newID(prefix string) string {
	s.serials[prefix]++
	return prefix + "_" + strconv.Itoa(s.serials[prefix])
}
