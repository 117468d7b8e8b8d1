#!/usr/bin/env bash
# Removes one safety rule at a time from a copy of its file, and checks that a test
# notices. With an argument, it runs only the mutants whose names contain it, and
# prints each one's trace.
set -euo pipefail
cd "$(dirname "$0")/.."
only=${1:-}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# mutant PACKAGE TEST NAME SYMPTOM FILE OLD NEW
mutant() {
	local package=$1 test=$2 name=$3 symptom=$4 file=$5 old=$6 new=$7 source output
	[[ $name == *"$only"* ]] || return 0
	source=$(<"$file")
	[[ $source == *"$old"* ]] || { echo "mutants.sh: $file no longer has: $old" >&2; exit 1; }
	printf '%s\n' "${source/"$old"/"$new"}" >"$scratch/mutant.go"
	printf '{"Replace": {"%s": "%s"}}\n' "$file" "$scratch/mutant.go" >"$scratch/overlay.json"
	output=$(GOWORK=off go test -overlay "$scratch/overlay.json" -vet=off -failfast -run "$test" "$package" 2>&1) || true
	[[ $output == *"$symptom"* ]] || { echo "mutants.sh: $test missed: $name"$'\n'"${output:0:2000}" >&2; exit 1; }
	echo "caught by $test: $name"
	[[ -z $only ]] || echo "$output"
}

# rule SEARCH NAME SYMPTOM FILE OLD NEW, for a file of internal/op
rule() { mutant ./internal/op "TestExhaustive/$1" "$2" "$3" "internal/op/$4" "$5" "$6"; }

twice='took effect twice'
denial='"not executed" is false'

# The two faults of 0.1.0.
rule rivals/aeses "any 4xx frees the key" "$denial" \
	answer.go 'case 401, 407:' 'default:
		return a.Status/100 == 4
	case 401, 407:'
rule rivals/leeri "an unstored refusal is weighed at the time of sign-off" "$denial" \
	signoff.go '!trusted || r.mayRunAfter(ev.LastSent)' '!trusted || r.mayRunAfter(now)'

# What an attempt proves.
rule rivals/leeri "a 400 needs no code of the provider's" "$denial" \
	answer.go '!e.Batch && e.hasOwnCode(a)' '!e.Batch'
rule rivals/aeses "a request that the transport sent twice counts as one" "$denial" \
	answer.go '!a.Resent && ' ''
rule rivals/aeses "only the last attempt counts" "$denial" \
	evidence.go 'ev.MayHaveRun || !e.HadNoEffect(a)' '!e.HadNoEffect(a)'
rule rivals/aeses "a fresh Aeses 400 rules out an earlier success" "$denial" \
	claim.go '!p.storesErrors && ' ''
rule expiry/aeses "a replayed refusal binds for ever" "$denial" \
	claim.go ' && !rivals.MayOutlastRefusal' ''

# Other senders.
rule rivals/aeses "a call takes itself for the only sender" "$denial" \
	signoff.go 'trusted && !r.Shared' 'trusted'
rule rivals/aeses "no request lands after its sender signs off" "$denial" \
	signoff.go 'next = next.unanswered(now.Add(Grace))' ''
rule rivals/aeses "a dead sender is forgotten" "$denial" \
	senders.go '.unanswered(end)' ''
rule crowd/aeses "the crowd is not counted" "$denial" \
	senders.go 'until := r.CrowdUntil' 'var until time.Time'
rule doubts/aeses "a sign-off counts twice" "$denial" \
	signoff.go 'if !r.honours(t) {' 'if !r.Undecided() {'
rule expiry/aeses "a success does not settle a parked record" "a success is lost" \
	signoff.go 'r.State == StateSucceeded || !r.isFor' 'r.State != StateOpen || !r.isFor'
rule restore/aeses "a restored store is trusted" "$denial" \
	signoff.go '!m.Restored || r.Generated' 'true'
rule old_backup/aeses "a restored store knows how old a refusal is" "$denial" \
	claim.go ' || ev.Verdict == RefusalReplayed }' ' }'

# Who may send.
rule expiry/aeses "a key is sent for all of 24 h" "$twice" \
	provider.go 'ProviderMemory - clockMargin' 'ProviderMemory'
rule rotation/aeses "a key is sent under another API key" "$twice" \
	admit.go 'case r.Provider.KeyPerCredential &&' 'case false &&'
rule reuse/aeses "a key takes another request" "a success is false" \
	admit.go ' || !r.free() && !r.holds(c.Request)' ''
rule holds/aeses "a sender ignores a hold" "after a hold" \
	admit.go ' && !r.stopped(m) && ' ' && '
rule holds/aeses "a group's hold stops nothing" "after a hold" \
	record.go 'r.Held || m.GroupHeld && r.Sendable()' 'r.Held'
rule holds/aeses "a later call's send-by time is ignored" "past the send-by" \
	admit.go 'next.SendBy = Earlier(r.SendBy, c.SendBy.UTC())' ''

# Decisions and the record.
rule rivals/aeses "NotRun is weighed at the time of recording" "$denial" \
	decide.go 'r.mayRunAfter(Earlier(res.AsOf, now))' 'r.mayRunAfter(now)'
rule restore/aeses "NotRun may predate a restore" "$denial" \
	decide.go 't.Before(restoredAt.Add(restoreGrace))' 'false'
rule reuse/aeses "reusing a key drops its decisions" "a decision is dropped" \
	admit.go 'Decisions:     r.Decisions,' ''
rule holds/aeses "a decision is appended in place" "wrote into its receiver" \
	history.go 'slices.Clip(r.Decisions)' 'slices.Grow(r.Decisions, 0)'

# These need the real store calls and Recover's handler.
mutant . TestInterleavings "no write before the send" "FAIL: TestInterleavings/seed" \
	internal/ledger/ledger.go 'won, err := l.Save(ctx, next)' 'if a, ok := any(outcome).(op.Admission); ok && a.Admitted {
			next.Version--
			s = Snapshot{next, now}
			return nil
		}
		won, err := l.Save(ctx, next)'
mutant ./payout TestANewCheckStops "a newer check ends no clearance" "FAIL: TestANewCheckStops" \
	internal/op/clearance.go 'm.CheckBegun == c.NextCheck || ' ''
mutant ./payout TestASecondRestore "a restore ends no clearance" "paid across a restore" \
	internal/op/clearance.go ' || !m.RestoredAt.Equal(c.RestoredAt)' ''
mutant ./payout TestAfterARestore "Leeri may replay a check that a restore lost" "21 h old" \
	internal/op/clearance.go 'if afterRestore.IsZero() {' 'if true {'
mutant ./payout TestASandboxCheck "any check clears a live order" "FAIL: TestASandboxCheck" \
	internal/ledger/ledger.go 'if r.ScreensOrder() &&' 'if false &&'
mutant . TestInterleavings "a recovered outcome is not kept for the handler" "never heard" \
	internal/op/admit.go 'ForOthers: c.Origin == ByRecover || ' 'ForOthers: '
