package settings

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Limits are the user's. Zero means the default, which for the last three is no limit.
type Limits struct {
	Files  int64 `toml:"files"`
	Bytes  Size  `toml:"bytes"`
	Depth  int   `toml:"depth"`
	Pack   Size  `toml:"pack"`
	Log    Size  `toml:"log"`
	Shared Size  `toml:"shared"`

	Memory      Size  `toml:"memory"`
	TotalMemory Size  `toml:"total_memory"`
	Processes   int64 `toml:"processes"`
}

// With less than these, no sandbox could start a program.
const (
	leastMemory    = 16 << 20
	leastProcesses = 16
)

// mostProcesses is the most that the kernel takes.
const mostProcesses = 4 << 20

// Size is a number of bytes, or text with a unit such as "4GiB".
type Size struct {
	Bytes int64
	// malformed is the value as it was written, if it is no size.
	malformed string
}

// UnmarshalTOML never fails. It leaves the complaint to the checks, which know the line.
func (s *Size) UnmarshalTOML(raw []byte) error {
	document := append([]byte("Value = "), raw...) // the library decodes only whole documents

	var number struct{ Value int64 }
	if err := toml.Unmarshal(document, &number); err == nil {
		s.Bytes = number.Value
		return nil
	}
	var text struct{ Value string }
	_ = toml.Unmarshal(document, &text) // any other kind of value leaves it empty, which is no size
	var isSize bool
	s.Bytes, isSize = parseSize(text.Value)
	if !isSize {
		s.malformed = string(raw)
	}
	return nil
}

// parseSize reads "4GiB" and "4G" as powers of 1024, and "4GB" as a power of 1000.
func parseSize(text string) (bytes int64, isSize bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	factors := map[string]float64{
		"": 1, "b": 1,
		"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
		"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
		"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
		"t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
	}
	factor, isUnit := factors[strings.TrimSpace(unit)]
	if err != nil || !isUnit || number*factor >= math.MaxInt64 {
		return 0, false
	}
	return int64(math.Ceil(number * factor)), true
}

func (s Source) checkLimits(l Limits) error {
	if l.Files < 0 || l.Depth < 0 || l.Processes < 0 {
		return s.negativeLimit("limits")
	}
	if l.Processes > 0 && (l.Processes < leastProcesses || l.Processes > mostProcesses) {
		problem := fmt.Sprintf("limits.processes must be from %d to %d", leastProcesses, mostProcesses)
		return s.Fault("limits.processes", problem, "it counts threads too, so give 1024 or more for most tools")
	}
	return cmp.Or(
		s.checkSize("limits.bytes", l.Bytes),
		s.checkSize("limits.pack", l.Pack),
		s.checkSize("limits.log", l.Log),
		s.checkSize("limits.shared", l.Shared),
		s.checkMemory("limits.memory", l.Memory),
		s.checkMemory("limits.total_memory", l.TotalMemory),
	)
}

func (s Source) negativeLimit(key string) error {
	return s.Fault(key, "jobs and limits cannot be negative", "remove the key to get the default")
}

const sizeRemedy = `write one such as "512MiB" or "4GiB"; a bare number is in bytes`

func (s Source) checkSize(key string, size Size) error {
	if size.malformed != "" {
		return s.Fault(key, fmt.Sprintf("%s is not a size: %.80q", key, strings.Trim(size.malformed, `"'`)), sizeRemedy)
	}
	if size.Bytes < 0 {
		return s.negativeLimit(key)
	}
	return nil
}

func (s Source) checkMemory(key string, size Size) error {
	if size.Bytes > 0 && size.Bytes < leastMemory {
		return s.Fault(key, fmt.Sprintf("%s must be at least %d MiB", key, leastMemory>>20), sizeRemedy)
	}
	return s.checkSize(key, size)
}
