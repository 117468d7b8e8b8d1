package payonce

import (
	"crypto/tls"
	"errors"
	"net/http"
)

// verdict is what one answer means.
type verdict int

const (
	undecided       verdict = iota // no attempt yet
	succeeded                      // a whole, valid 2xx
	transient                      // a failure worth retrying
	busy                           // a 409: another request has the key, so ask again
	conflicted                     // the provider has another request under the key
	refused                        // a fresh 400, 402 or 422 with a code
	refusalReplayed                // a refusal that the provider has stored under the key
	stuck                          // a stored answer that settles nothing
	hopeless                       // anything else that a retry would not change
)

func decide(p *providerRules, a *answer) verdict {
	if a.err != nil {
		// A replay that was cut off is a network fault like any other: the whole
		// of it is still there for the asking.
		var badCertificate *tls.CertificateVerificationError
		if errors.Is(a.err, errAnswerTooLarge) || errors.As(a.err, &badCertificate) {
			return hopeless
		}
		return transient
	}
	if a.isResource {
		return succeeded
	}
	class, code := a.status/100, a.apiErr.Code
	switch {
	case class != 2 && code == p.conflictCode:
		return conflicted
	case a.replayed && isRefusal(a.status):
		return refusalReplayed
	case a.replayed:
		return stuck
	case a.status == http.StatusConflict:
		return busy
	case class == 2, class == 5, a.status == http.StatusRequestTimeout, a.status == http.StatusTooManyRequests:
		return transient
	case code != "" && (a.status == http.StatusBadRequest || isDecline(a.status)):
		return refused
	}
	return hopeless
}

// mayHaveRun reports whether an attempt can have had an effect.
func mayHaveRun(e *endpoint, a *answer) bool {
	switch {
	case a.neverConnected:
		return false
	case a.err != nil, a.resent:
		return true
	}
	return !isRefusal(a.status) || e.batch && isDecline(a.status)
}

// isRefusal reports whether a status says that the request was not carried out.
// A 408 and a 409 do not: the work may have begun, or be running for a twin.
func isRefusal(status int) bool {
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusConflict
}

// isDecline reports whether a status refuses a request that was well formed.
func isDecline(status int) bool {
	return status == http.StatusPaymentRequired || status == http.StatusUnprocessableEntity
}
