// Package payoncetest helps test code that uses payonce.
//
// A [Simulator] stands in for both Aeses and Leeri. It keeps their idempotency
// rules, fails in the ways that a [Fault] describes, and lists what really
// happened, so a test can count payouts instead of trusting the client's
// answer. It runs in memory ([Simulator.Config]), which suits testing/synctest,
// or on a loopback socket ([Simulator.Listen]).
//
// The simulator is written from the providers' idempotency pages and has not
// been compared with the live services. Most fields and error codes are not on
// those pages and are assumed; docs/testing.md in the repository lists them.
//
// [MemoryStore] is a KeyStore for tests, and [TestKeyStore] checks a KeyStore
// of your own.
package payoncetest
