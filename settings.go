package semel

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/semel-go/semel/internal/store"
)

// session is how a PostgreSQL session stood before an operation's handler.
type session struct {
	// role is empty on SQLite and in a lane.
	role string
	// earlier maps each of Config.Settings to its value before.
	earlier map[string]string
}

// applySettings returns the statement that applies Config.Settings and fills s.earlier.
func (l *Ledger) applySettings(ctx context.Context, req *request, s *session) []*store.Statement {
	if l.config.Settings == nil || req.handle == nil {
		return nil
	}
	settings := l.config.Settings(ctx, req.scope)
	if len(settings) == 0 {
		return nil
	}
	statement := setLocal(settings, false)
	statement.Each = func(row store.Row) error {
		s.earlier = make(map[string]string, len(settings))
		for i := 0; i < len(row); i += 2 {
			s.earlier[strings.ToLower(statement.Args[i].(string))] = row.Text(i)
		}
		return nil
	}
	return []*store.Statement{statement}
}

// restoreSettings returns the statement that lets the ledger write its receipt again and
// leaves a shared transaction as it was, or nil if none is needed.
func (l *Ledger) restoreSettings(req *request, s *session) *store.Statement {
	if req.options.Lane != nil && len(s.earlier) > 0 {
		return setLocal(s.earlier, true)
	}
	_, setsRole := s.earlier["role"]
	if s.role == "" || !req.joins && !setsRole && !l.rolesChange.Load() {
		return nil
	}
	settings := map[string]string{"role": s.role}
	if req.joins {
		maps.Copy(settings, s.earlier)
	}
	return setLocal(settings, true)
}

// setLocal returns a statement that gives, for each setting, its old and its new value.
// The role is taken last and given back first, since it may have no right to the others.
func setLocal(settings map[string]string, restoring bool) *store.Statement {
	names := slices.Sorted(maps.Keys(settings))
	if i := slices.Index(names, "role"); i >= 0 {
		names = append(slices.Delete(names, i, i+1), "role")
	}
	if restoring {
		slices.Reverse(names)
	}
	var calls []string
	var args []any
	for _, name := range names {
		args = append(args, name, settings[name])
		calls = append(calls, fmt.Sprintf("current_setting($%d::text, true), set_config($%[1]d::text, $%d::text, true)", len(args)-1, len(args)))
	}
	return &store.Statement{SQL: "SELECT " + strings.Join(calls, ", "), Args: args}
}
