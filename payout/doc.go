// Package payout screens an address with Leeri and then pays it through Aeses,
// once. Call [Payer.Pay] with an order and switch on the result's [State].
//
// An order is paid at most once, from any number of processes, for as long as
// the client's KeyStore keeps its records. Nothing is sent, by Pay or by
// [payonce.Operations.Recover], without a recent check that cleared the order's
// own asset and address.
//
// The package has no table. An order is its checks and withdrawals in the
// KeyStore, under keys made of the order's ID and a count.
package payout
