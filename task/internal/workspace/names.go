package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// NameFor returns a name that is free, from a prompt's first words.
func (s *Store) NameFor(prompt string) string {
	stem := nameStem(prompt)
	name := stem
	// If git's refs cannot be read no name is free, and the start says why.
	const maxTries = 1000
	for n := 2; n < maxTries && s.isTaken(name); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}

func (s *Store) isTaken(name string) bool {
	isGroup := s.Has(name + "-1")
	return isGroup || s.Has(name) || s.IsBusy(name) || s.Repo.CheckFree(statedir.Branch(name)) != nil
}

func nameStem(prompt string) string {
	const maxWords, maxCharacters = 4, 24
	fillers := strings.Fields("a an and are at be can could for hey hi i in is it of on please that the this to we with would you")
	isBetweenWords := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }

	var words []string
	for word := range strings.FieldsFuncSeq(strings.ToLower(strings.ReplaceAll(prompt, "'", "")), isBetweenWords) {
		if slices.Contains(fillers, word) {
			continue
		}
		longer := strings.Join(append(words, word), "-")
		if len(words) == maxWords || (len(words) > 0 && len([]rune(longer)) > maxCharacters) {
			break
		}
		words = append(words, fmt.Sprintf("%.*s", maxCharacters, word))
	}
	return cmp.Or(strings.Join(words, "-"), "task")
}
