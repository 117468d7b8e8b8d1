package explain

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/payonce/payonce"
)

// State is a label of a few words, such as "Paid" or "Needs review".
func State(op payonce.Operation) string {
	label := outcome(op)
	switch {
	case !IsHeld(op):
		return label
	case StandingOf(op) == Held && !IsFinal(op):
		return "Held"
	}
	return label + ", held"
}

func outcome(op payonce.Operation) string {
	switch {
	case op.State == "":
		return "Unreadable"
	case StandingOf(op) == Review:
		return "Needs review"
	case op.State == payonce.StateOpen:
		return "Unconfirmed"
	case op.State == payonce.StateSucceeded && op.Kind == payonce.KindWithdrawal:
		return "Paid"
	case op.State == payonce.StateSucceeded && IsCheck(op):
		return "Checked"
	case op.State == payonce.StateSucceeded:
		return "Done"
	case op.State == payonce.StateRejected:
		return "Rejected"
	case op.State == payonce.StateClosed:
		return "Closed"
	}
	return "Did not run"
}

// Summary answers "did it go out?", claiming no more than the record proves.
func Summary(op payonce.Operation) string {
	return sentences(Verdict(op), Grounds(op))
}

// Verdict is the first sentence of [Summary].
func Verdict(op payonce.Operation) string {
	did, didNot, mayHave := "It ran.", "It did not run.", "It may have run."
	if op.Kind == payonce.KindWithdrawal {
		did, didNot, mayHave = "It went out.", "It did not go out.", "It may have gone out."
	}
	switch {
	case op.State == payonce.StateSucceeded:
		return did
	case IsFinal(op), op.State == payonce.StateNotExecuted && !doubted(op):
		return didNot
	}
	return mayHave
}

// Grounds is the rest of [Summary]: how we know, or why we do not.
func Grounds(op payonce.Operation) string {
	provider := Provider(op)
	switch op.State {
	case "":
		return "Its record cannot be read, so nothing is known about it."
	case payonce.StateSucceeded:
		return success(op)
	case payonce.StateRejected:
		return provider + " rejected it" + providersWords(op) + "."
	case payonce.StateNotExecuted:
		if doubted(op) {
			return "Its record says that it did not, but the store was restored and may have lost a later attempt."
		}
		return "No request for it has taken effect so far" + providersWords(op) + "."
	case payonce.StateClosed:
		return fmt.Sprintf("%s closed it on %s's word.", who(latest(op, payonce.ActionNotRun)), provider)
	}
	if op.Reason != "" {
		return sentence(op.Reason.Explain())
	}
	return "No answer from " + provider + " has settled it yet."
}

func success(op payonce.Operation) string {
	as := ""
	if op.ResourceID != "" {
		as = " as " + Text(op.ResourceID)
	}
	if d := RanBy(op); d != nil {
		return fmt.Sprintf("%s resolved it%s, on %s's word.", who(d), as, Provider(op))
	}
	text := Provider(op) + " accepted it" + as + "."
	if status := CheckStatus(op); status != "" {
		text += " The address's status was “" + status + "”."
	}
	return text
}

// IsCheck reports whether the operation screens addresses, so that its success
// clears nothing.
func IsCheck(op payonce.Operation) bool {
	return op.Kind == payonce.KindCheck || op.Kind == payonce.KindCheckBatch
}

// CheckStatus is what an address check found, or empty for any other operation.
func CheckStatus(op payonce.Operation) string {
	var check payonce.Check
	if op.Kind != payonce.KindCheck || op.Response.Decode(&check) != nil {
		return ""
	}
	return Text(check.Status)
}

func providersWords(op payonce.Operation) string {
	e := op.LastError
	if e == nil {
		return ""
	}
	words := cmp.Or(strings.TrimSuffix(e.Message, "."), e.Code, fmt.Sprint("HTTP ", e.StatusCode))
	return " (last answer: " + Text(words) + ")"
}

func who(d *payonce.Decision) string {
	if d == nil || d.By == "" {
		return "A person"
	}
	return Text(d.By)
}

// Next says what a person should do about the operation, if anything.
func Next(op payonce.Operation, now time.Time) string {
	return sentences(advice(op, now), holdAdvice(op), oldSender(op, now))
}

func advice(op payonce.Operation, now time.Time) string {
	switch {
	case op.State == "":
		return "Do not repeat it under another key. Ask an engineer to look at the record, which a newer release may have written."
	case op.State == payonce.StateParked:
		return "It will not settle by itself. " + askProvider(op, now) + " Until then, do not repeat it under another key."
	case StandingOf(op) == Review:
		return "Unless it is held, a repeat of its call may still send it. " + askProvider(op, now) + " Until then, do not repeat it under another key."
	case op.State == payonce.StateOpen && IsHeld(op):
		return "A hold does not undo a request that was already sent. " + askProvider(op, now)
	case op.State == payonce.StateOpen && !op.SendBy.IsZero() && now.After(op.SendBy):
		return "Its time to be sent has passed. " + askProvider(op, now)
	case op.State == payonce.StateOpen:
		return "Wait: your system can safely send it again until it is settled. To stop that, hold it. Do not repeat it under another key."
	case op.State == payonce.StateSucceeded && op.Held:
		return "It was already on its way when it was held. Tell whoever held it, then release it to clear the hold."
	case op.State == payonce.StateSucceeded && IsCheck(op):
		return "The check is finished. Whether an address may be paid depends on its status."
	case op.State == payonce.StateSucceeded:
		return "Nothing. It will never be sent again."
	case IsFinal(op):
		return "Nothing is sent under this key again. If it is still wanted, your system must try again under a new key."
	case IsHeld(op):
		return "To stop it for good, resolve it as not run."
	}
	return "Your system may send it again under the same key. To stop that, hold it."
}

func askProvider(op payonce.Operation, now time.Time) string {
	ask := "ask " + Provider(op) + " whether it ran, and resolve it with the answer."
	if op.QuietAt.After(now) {
		return "A request may still arrive, so wait until " + deadline(op.QuietAt, now) + ". Then " + ask
	}
	return sentence(ask)
}

func holdAdvice(op payonce.Operation) string {
	switch {
	case IsFinal(op), !IsHeld(op):
		return ""
	case op.Held && op.GroupHeld:
		return "Both it and its order are held, and each needs its own release."
	case op.GroupHeld:
		return "Nothing is sent while its order is held."
	case StandingOf(op) == Review:
		return "Resolving it also ends its hold."
	}
	return "Or release it, and it may be sent again."
}

// AfterRelease says what may follow the end of an operation's own hold.
func AfterRelease(op payonce.Operation) string {
	switch sendable := !IsFinal(op) && op.State != payonce.StateParked; {
	case sendable && op.GroupHeld:
		return "Your system may send it again once its order is released too."
	case sendable:
		return "Your system may send it again at once."
	case op.Group.Name != "":
		return "It is not sent again, but its order may then be paid, unless that is paid or held."
	}
	return "It is not sent again."
}

func oldSender(op payonce.Operation, now time.Time) string {
	if IsFinal(op) || !op.OldSenderUntil.After(now) {
		return ""
	}
	return "A process on release 0.1.0, which does not see holds, may send it until " + deadline(op.OldSenderUntil, now) + "."
}

// Refusal says why a hold, release or resolution failed, and when to try again.
// It takes the operation as it stands after the failure.
func Refusal(err error, op payonce.Operation, now time.Time) string {
	switch {
	case errors.Is(err, payonce.ErrSenderLive):
		return "Nothing was changed. " + TooEarly(op, now)
	case errors.Is(err, payonce.ErrAlreadySettled):
		return "Nothing was changed, because it is already settled. " + Summary(op)
	case errors.Is(err, payonce.ErrNoRecord):
		return "Nothing was changed, because this store and namespace have no such record."
	}
	return "The change was not confirmed, so read the history before you try again. The cause: " + Text(err.Error())
}

// TooEarly says from when an operation can be resolved.
func TooEarly(op payonce.Operation, now time.Time) string {
	provider, stop := Provider(op), ""
	if StandingOf(op) == Unconfirmed {
		stop = "Hold it first, or a retry will move that time."
	}
	switch {
	case op.QuietAt.IsZero():
		return sentences("A request may still reach "+provider+". Wait fifteen minutes, ask again, and then try again.", stop)
	case op.QuietAt.After(now):
		return sentences(fmt.Sprintf("A request may still reach %s until %s. Ask %s after that time, and then try again.",
			provider, deadline(op.QuietAt, now), provider), stop)
	}
	return sentences(fmt.Sprintf("A request could reach %s until %s, so an answer from before then proves nothing. Ask %s again now, and give the new time.",
		provider, deadline(op.QuietAt, now), provider), stop)
}
