package payonce

// CallOption adjusts one call.
type CallOption func(*callOptions)

type callOptions struct {
	key    string
	hasKey bool
	retry  RetryPolicy
}

// WithKey names the operation. Calls with the same key and params take effect
// at most once between them. Use an identifier saved with the order, or a
// saved [NewKey]. Without this option a random key protects the one call only.
//
// A key has 1 to 255 characters. For Leeri they are printable ASCII with no
// space; Aeses takes any but control characters and spaces at either end.
func WithKey(key string) CallOption {
	return func(o *callOptions) { o.key, o.hasKey = key, true }
}

// WithRetry overrides the client's retry policy for one call. A zero field
// keeps the client's value.
func WithRetry(policy RetryPolicy) CallOption {
	return func(o *callOptions) { o.retry = policy }
}
