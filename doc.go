// Package payonce calls Aeses (crypto payments) and Leeri (address screening)
// so that an operation takes effect at most once, whatever fails.
//
// A call gets one key, freezes its body, and retries until it knows the
// outcome. When it cannot know, it says so. Every error from a call that
// changes something is an [*Error] that matches exactly one of four classes:
//
//   - [ErrNotExecuted]: it provably did not happen.
//   - [ErrOutcomeUnknown]: it may have. Call again with the same key, unless
//     the error also matches [ErrNeedsReview].
//   - [ErrKeyConflict]: the key belongs to a different request.
//   - [ErrInvalidRequest]: the SDK refused the call and sent nothing.
//
// Save a key with each order and pass it with [WithKey]. With a [KeyStore],
// operations also survive crashes and the providers' 24-hour memory: see
// [Operations].
package payonce
