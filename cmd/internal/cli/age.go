package cli

import (
	"errors"
	"math"
	"regexp"
	"time"
)

// age is the value of a flag: a duration that is not negative, and may begin with days.
type age time.Duration

func (a *age) Type() string { return "duration" }

func (a *age) String() string {
	if *a == 0 {
		return "0" // by which the help knows that there is no default to show
	}
	return time.Duration(*a).String()
}

func (a *age) Set(text string) error {
	const hoursPerDay = 24
	malformed := errors.New("give a length of time that is not negative, such as 90m, 12h or 7d")

	var days time.Duration
	if match := regexp.MustCompile(`^([0-9.]+)d(.*)$`).FindStringSubmatch(text); match != nil {
		asHours, err := time.ParseDuration(match[1] + "h")
		if err != nil || asHours > math.MaxInt64/hoursPerDay {
			return malformed
		}
		days = asHours * hoursPerDay
		text = match[2]
		if text == "" {
			text = "0"
		}
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 || rest > math.MaxInt64-days {
		return malformed
	}
	*a = age(days + rest)
	return nil
}
