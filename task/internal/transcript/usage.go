package transcript

import (
	"fmt"
	"math"
)

// Usage is what a model has been used for. The JSON names are stored state.
type Usage struct {
	// Input includes the tokens that came from a cache, and Output those of reasoning.
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
	// Cost is in US dollars. It is zero unless the agent has reported one.
	Cost float64 `json:"cost_usd,omitempty"`
}

// Tokens counts input and output together.
func (u Usage) Tokens() int64 { return u.Input + u.Output }

func (u Usage) String() string {
	text := fmt.Sprintf("%d tokens in, %d out", u.Input, u.Output)
	if u.Cost > 0 {
		text += fmt.Sprintf(", $%.4f", u.Cost)
	}
	return text
}

// bounded brings figures from confined code into a range in which sums neither shrink nor overflow.
func (u Usage) bounded() Usage {
	const most = 1e15
	const perDollar = 1e9 // rounding hides the errors of binary fractions
	return Usage{
		Input:  min(max(u.Input, 0), most),
		Output: min(max(u.Output, 0), most),
		Cost:   math.Round(min(max(u.Cost, 0), most)*perDollar) / perDollar,
	}
}

func (u Usage) plus(other Usage) Usage {
	a, b := u.bounded(), other.bounded()
	return Usage{Input: a.Input + b.Input, Output: a.Output + b.Output, Cost: a.Cost + b.Cost}.bounded()
}

func (u Usage) minus(other Usage) Usage {
	a, b := u.bounded(), other.bounded()
	return Usage{Input: a.Input - b.Input, Output: a.Output - b.Output, Cost: a.Cost - b.Cost}.bounded()
}

// atLeast returns the larger of each figure.
func (u Usage) atLeast(other Usage) Usage {
	return Usage{Input: max(u.Input, other.Input), Output: max(u.Output, other.Output), Cost: max(u.Cost, other.Cost)}.bounded()
}
