package op

// SetMaxSenders lowers the number of senders that a record lists, until restore is called.
func SetMaxSenders(n int) (restore func()) {
	old := maxSenders
	maxSenders = n
	return func() { maxSenders = old }
}
