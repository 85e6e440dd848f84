package statedir

// Landings is the file that lists the latest landings, for `taskr undo`.
func (r Repo) Landings() string { return r.join("landings.json") }
