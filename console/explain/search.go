package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/payonce/payonce"
)

// ErrEmpty means that there was nothing to search, so finding nothing says nothing.
var ErrEmpty = errors.New("this namespace holds no operations at all, so check the database and the namespace; it does not mean that nothing was paid")

// Search finds the operations that have text as their record ID, key or order ID.
// Only if there are none does it read every record to find a resource ID, calling
// progress, unless nil, as it goes.
//
// No operations and no error means that there are records and none matches.
func Search(ctx context.Context, client *payonce.Client, text string, progress func(scanned int)) ([]payonce.Operation, error) {
	if text = payonce.Trim(text); text == "" {
		return nil, errors.New("there is nothing to search for: give a key, a record ID, an order ID or a resource ID")
	}
	found, err := byName(ctx, client, text)
	if err != nil || len(found) > 0 {
		return found, err
	}
	if found, err = byResource(ctx, client, text, progress); err != nil || len(found) > 0 {
		return found, err
	}
	return nil, CheckNotEmpty(ctx, client)
}

// CheckNotEmpty returns [ErrEmpty] if the client's namespaces have no operations.
func CheckNotEmpty(ctx context.Context, client *payonce.Client) error {
	for _, err := range client.Operations.All(ctx, payonce.Filter{}) {
		return err
	}
	return ErrEmpty
}

func byName(ctx context.Context, client *payonce.Client, text string) ([]payonce.Operation, error) {
	switch op, err := client.Operations.Get(ctx, text); {
	case err == nil:
		return []payonce.Operation{*op}, nil
	case !errors.Is(err, payonce.ErrNoRecord):
		return nil, err
	}
	// One text can be both a merchant's own key and an order's ID.
	found, err := client.Operations.Find(ctx, text)
	if err != nil {
		return nil, err
	}
	switch order, err := LookupOrder(ctx, client, text); {
	case err == nil:
		return slices.Concat(found, order.Withdrawals, order.Checks), nil
	case errors.Is(err, ErrNoOrder):
		return found, nil
	default:
		return nil, err
	}
}

func byResource(ctx context.Context, client *payonce.Client, id string, progress func(int)) ([]payonce.Operation, error) {
	var found []payonce.Operation
	unreadable := 0
	for op, err := range client.Operations.All(ctx, payonce.Filter{ResourceID: id, Progress: progress}) {
		switch {
		case err != nil:
			return nil, err
		case op.State == "":
			unreadable++
		default:
			found = append(found, op)
		}
	}
	if len(found) == 0 && unreadable > 0 {
		return nil, fmt.Errorf("no readable record matches, but %s could not be read", Count(unreadable, "record"))
	}
	return found, nil
}
