package message

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// parts is a message, split as git interpret-trailers would.
type parts struct {
	text     string
	trailers []string
}

var trailerLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9-]+: `) })

func split(message string) parts {
	message = strings.TrimSpace(message)
	end := strings.LastIndex(message, "\n\n")
	if end < 0 {
		return parts{text: message}
	}
	var trailers []string
	for line := range strings.SplitSeq(message[end+2:], "\n") {
		if continues := strings.TrimLeft(line, " \t") != line; continues && len(trailers) > 0 {
			trailers[len(trailers)-1] += "\n" + line
		} else {
			trailers = append(trailers, line)
		}
	}
	// Beside one of its own trailers, git also takes other lines.
	isGits := func(line string) bool {
		return strings.HasPrefix(line, "Signed-off-by: ") || strings.HasPrefix(line, "(cherry picked from commit ")
	}
	isProse := func(line string) bool { return !trailerLine().MatchString(line) }
	if slices.ContainsFunc(trailers, isProse) && !slices.ContainsFunc(trailers, isGits) {
		return parts{text: message}
	}
	return parts{text: strings.TrimSpace(message[:end]), trailers: trailers}
}

// add does nothing for an empty value.
func (m *parts) add(key, value string) {
	if value != "" {
		m.addLine(key + ": " + value)
	}
}

func (m *parts) addLine(trailer string) {
	if !slices.ContainsFunc(m.trailers, func(other string) bool { return strings.EqualFold(other, trailer) }) {
		m.trailers = append(m.trailers, trailer)
	}
}

func (m parts) String() string {
	return strings.TrimSpace(m.text + "\n\n" + strings.Join(m.trailers, "\n"))
}

func hasKey(trailer, key string) bool { return strings.HasPrefix(trailer, key+": ") }

// IsTelling reports whether a message says something about the work, unlike that of a retry, say.
func IsTelling(message string) bool {
	if strings.HasPrefix(message, "fixup! ") {
		return false
	}
	return !slices.ContainsFunc(split(message).trailers, func(trailer string) bool { return hasKey(trailer, kindKey) })
}

// Join returns one message for several commits, oldest first: the texts of those that are telling, all their
// trailers, and some further ones. If none is telling, the first message stands for them.
//
// Its result must not get trailers afterwards, since a last subject such as "docs: explain" would be taken for one.
func Join(messages []string, further ...Trailer) string {
	var texts []string
	var joined parts
	for _, message := range withAmendments(messages) {
		if !IsTelling(message) {
			continue
		}
		m := split(message)
		if strings.HasPrefix(m.text, "squash! ") {
			_, m.text, _ = strings.Cut(m.text, "\n\n")
		}
		if m.text != "" && !slices.Contains(texts, m.text) {
			texts = append(texts, m.text)
		}
		for _, trailer := range m.trailers {
			if !hasKey(trailer, roundKey) {
				joined.addLine(trailer)
			}
		}
	}
	if len(texts) == 0 && len(messages) > 0 {
		return With(messages[0], further...)
	}
	joined.text = strings.Join(texts, "\n\n")
	joined.addAll(further)
	return joined.String()
}

// withAmendments puts the message that `git commit --fixup=amend:` has given in the place of the one that it is for.
func withAmendments(messages []string) []string {
	var amended, subjects []string
	for _, message := range messages {
		subject, body, _ := strings.Cut(strings.TrimSpace(message), "\n\n")
		original, isAmendment := strings.CutPrefix(subject, "amend! ")
		if isAmendment && body != "" {
			if i := slices.Index(subjects, original); i >= 0 {
				amended[i] = body
				continue
			}
			message = body
		}
		amended = append(amended, message)
		subjects = append(subjects, subject)
	}
	return amended
}

// Trailer is a line at the end of a message. One with no value is left out.
type Trailer struct{ Key, Value string }

// CoAuthor credits a further author.
func CoAuthor(author string) Trailer { return Trailer{Key: "Co-authored-by", Value: author} }

// Task names a task.
func Task(name string) Trailer { return Trailer{Key: taskKey, Value: name} }

// With adds those of some trailers that a message lacks.
func With(message string, trailers ...Trailer) string {
	if len(trailers) == 0 {
		return message
	}
	m := split(message)
	m.addAll(trailers)
	return m.String()
}

func (m *parts) addAll(trailers []Trailer) {
	for _, trailer := range trailers {
		m.add(trailer.Key, trailer.Value)
	}
}
