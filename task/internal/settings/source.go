package settings

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Error is a fault in a file.
type Error struct {
	Path string
	// Line is 0 for a fault of the whole file.
	Line    int
	Problem string
	Remedy  string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Problem
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Problem)
}

// Hint gives the next step.
func (e *Error) Hint() string { return e.Remedy }

// Source knows where a file's keys stand. A key is a dotted path, such as
// "gates.test.run". That of a repeated table has its index: "task.0.name".
type Source struct {
	Path string
	// Notes warn of what is valid, and yet hardly what was meant.
	Notes []string
	keys  []string // in the file's order
	lines map[string]int
}

// Fault returns an error at a key, or at the nearest table around it.
func (s Source) Fault(key, problem, remedy string) error {
	for key != "" && !s.has(key) {
		key = enclosingTable(key)
	}
	return &Error{Path: s.Path, Line: s.lines[key], Problem: problem, Remedy: remedy}
}

// enclosingTable returns "a.b" for "a.b.c", and "" for "a".
func enclosingTable(key string) string {
	dot := strings.LastIndexByte(key, '.')
	if dot < 0 {
		return ""
	}
	return key[:dot]
}

// has reports whether the file has a header or an assignment with exactly this key.
func (s Source) has(key string) bool { return s.lines[key] > 0 }

// position returns the index of the first key that is the table or lies in it, or -1.
func (s Source) position(table string) int {
	return slices.IndexFunc(s.keys, func(key string) bool {
		return key == table || strings.HasPrefix(key, table+".")
	})
}

// An entry is a table's header or an assignment.
type entry struct {
	// names are the parts of its key, beginning with those of the table around it.
	names []string
	// offset is where its key begins in the document.
	offset int
	// value is nil for a header. The parser reuses it for the next entry.
	value *unstable.Node
}

func (e entry) key() string   { return strings.Join(e.names, ".") }
func (e entry) isTable() bool { return e.value == nil }

// entries yields the entries of a valid document. It does not look into inline tables.
func entries(document []byte) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		var parser unstable.Parser
		parser.Reset(document)
		var table []string
		repeats := map[string]int{}
		for parser.NextExpression() {
			expression := parser.Expression()
			e := entryAt(expression)
			switch expression.Kind {
			case unstable.KeyValue:
				e.names = slices.Concat(table, e.names)
				e.value = expression.Value()
			case unstable.ArrayTable:
				index := repeats[e.key()]
				repeats[e.key()]++
				e.names = append(e.names, strconv.Itoa(index))
				table = e.names
			default:
				table = e.names
			}
			if !yield(e) {
				return
			}
		}
	}
}

// entryAt returns an entry with the key as the expression spells it.
func entryAt(expression *unstable.Node) entry {
	var e entry
	for parts := expression.Key(); parts.Next(); {
		part := parts.Node()
		if len(e.names) == 0 {
			e.offset = int(part.Raw.Offset)
		}
		e.names = append(e.names, string(part.Data))
	}
	return e
}
