package main

import (
	"encoding/json"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

// Scripts rely on these names, so they are not the SDK's own.

type operationView struct {
	RecordID   string           `json:"record_id"`
	Key        string           `json:"key"`
	OrderID    string           `json:"order_id,omitempty"`
	Provider   payonce.Provider `json:"provider"`
	Kind       payonce.Kind     `json:"kind"`
	State      payonce.State    `json:"state"`
	Reason     payonce.Reason   `json:"reason,omitempty"`
	Held       bool             `json:"held"`
	OrderHeld  bool             `json:"order_held"`
	Unreported bool             `json:"unreported"`
	SenderLive bool             `json:"sender_live"`
	ResourceID string           `json:"resource_id,omitempty"`

	Method      string          `json:"method"`
	Path        string          `json:"path"`
	Body        json.RawMessage `json:"body,omitempty"`
	Asset       string          `json:"asset,omitempty"`
	Chain       string          `json:"chain,omitempty"`
	Amount      payonce.Amount  `json:"amount,omitempty"`
	Address     string          `json:"address,omitempty"`
	CheckStatus string          `json:"check_status,omitempty"`

	FirstSend      time.Time `json:"first_send,omitzero"`
	Updated        time.Time `json:"updated,omitzero"`
	SendBy         time.Time `json:"send_by,omitzero"`
	QuietAt        time.Time `json:"quiet_at,omitzero"`
	OldSenderUntil time.Time `json:"old_sender_until,omitzero"`

	Error           string         `json:"error,omitempty"`
	Attempts        []attemptView  `json:"attempts"`
	OmittedAttempts int            `json:"omitted_attempts,omitempty"`
	Decisions       []decisionView `json:"decisions"`
	Summary         string         `json:"summary"`
	Next            string         `json:"next,omitempty"`
}

type attemptView struct {
	Time       time.Time `json:"time"`
	StatusCode int       `json:"status"`
	RequestID  string    `json:"request_id,omitempty"`
	ErrorCode  string    `json:"error_code,omitempty"`
}

type decisionView struct {
	Time       time.Time      `json:"time"`
	Action     payonce.Action `json:"action"`
	By         string         `json:"by"`
	Reason     string         `json:"reason"`
	ResourceID string         `json:"resource_id,omitempty"`
}

func operationJSON(op payonce.Operation) operationView {
	details := op.Request.Details()
	view := operationView{
		RecordID: op.RecordID, Key: op.Key, Provider: op.Request.Provider, Kind: op.Kind,
		State: op.State, Reason: op.Reason, Held: op.Held, OrderHeld: op.GroupHeld,
		Unreported: op.Unreported, SenderLive: op.SenderLive, ResourceID: op.ResourceID,
		Method: op.Request.Method, Path: op.Request.Path,
		Asset: details.Asset, Chain: details.Chain, Amount: details.Amount, Address: details.Address,
		CheckStatus: explain.CheckStatus(op),
		FirstSend:   op.FirstSend, Updated: op.Updated, SendBy: op.SendBy, QuietAt: op.QuietAt, OldSenderUntil: op.OldSenderUntil,
		Attempts: []attemptView{}, OmittedAttempts: op.History.Omitted, Decisions: decisionsJSON(op.History.Decisions),
		Summary: explain.Summary(op), Next: explain.Next(op, time.Now()),
	}
	view.OrderID, _ = payout.OrderID(op.Group.Name)
	if op.State == "" {
		view.State = "unreadable"
	}
	if json.Valid(op.Request.Body) {
		view.Body = op.Request.Body
	}
	if op.Err != nil {
		view.Error = op.Err.Error()
	}
	for _, attempt := range op.History.Attempts {
		view.Attempts = append(view.Attempts, attemptView(attempt))
	}
	return view
}

func operationsJSON(ops []payonce.Operation) []operationView {
	views := make([]operationView, len(ops))
	for i, op := range ops {
		views[i] = operationJSON(op)
	}
	return views
}

func decisionsJSON(decisions []payonce.Decision) []decisionView {
	views := make([]decisionView, len(decisions))
	for i, d := range decisions {
		views[i] = decisionView{d.Time, d.Action, d.By, d.Reason, d.ResourceID}
	}
	return views
}

type orderView struct {
	ID          string           `json:"order_id"`
	Standing    explain.Standing `json:"standing"`
	Held        bool             `json:"held"`
	Summary     string           `json:"summary"`
	Checks      []operationView  `json:"checks"`
	Withdrawals []operationView  `json:"withdrawals"`
	Decisions   []decisionView   `json:"decisions"`
}

func orderJSON(o order) orderView {
	return orderView{
		ID: o.ID, Standing: o.standing, Held: o.Held, Summary: o.summary,
		Checks: operationsJSON(o.Checks), Withdrawals: operationsJSON(o.Withdrawals), Decisions: decisionsJSON(o.Decisions),
	}
}
