package op

// Reason says why an operation stands as it does.
type Reason string

// Reasons that are stored.
const (
	// Parked.
	ReasonConflict      Reason = "conflict"
	ReasonErrorReplayed Reason = "stuck"
	ReasonExpired       Reason = "expired"
	ReasonClock         Reason = "clock"
	ReasonSendBy        Reason = "send_by"
	ReasonUnproven      Reason = "unproven"
	ReasonRestored      Reason = "restored"

	reasonRefused  Reason = "refused"  // not executed
	reasonResolved Reason = "resolved" // succeeded or closed
)

// Reasons for which a call is turned away.
const (
	ReasonOtherRequest    Reason = "other_request"
	ReasonOtherCredential Reason = "other_api_key"
	ReasonGeneratedKey    Reason = "generated_key"
	ReasonSecret          Reason = "secret"
	ReasonUnlistedRoute   Reason = "unlisted_route"
	ReasonSenderAtWork    Reason = "sender_at_work"
	ReasonLapsed          Reason = "lapsed"
)

var explanations = map[Reason]string{
	ReasonConflict:        "the provider holds a different request under this key",
	ReasonErrorReplayed:   "the provider replays an answer that does not say whether it ran",
	ReasonExpired:         "it was first sent over 23 hours ago, and the provider may have forgotten its key",
	ReasonClock:           "its first send was dated over an hour ahead of a machine's clock, so its age is unknown",
	ReasonSendBy:          "the time by which it had to be sent has passed",
	ReasonUnproven:        "payonce 0.1.0 settled it on evidence that does not prove the outcome",
	ReasonOtherRequest:    "the KeyStore holds a different request under this key",
	ReasonOtherCredential: "it was sent under another API key, and only that key can repeat it safely (see Account.APIKeys)",
	ReasonGeneratedKey:    "its key was generated, so the merchant may have issued it again under another",
	ReasonSecret:          "sending it could replace or lose a webhook secret",
	ReasonUnlistedRoute:   "its route is not known to honour keys, so sending it again could run it again",
	ReasonSenderAtWork:    "another call is sending it",
	ReasonLapsed:          "its order has since had a newer check, or the KeyStore was restored, so only a new call to pay the order may send it",
	ReasonRestored:        "the KeyStore was restored, so it may have lost a send under this key",
}

// Explain gives the reason as a clause in plain words.
func (r Reason) Explain() string { return explanations[r] }
