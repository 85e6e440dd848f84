package broker

// legacyChange finds nothing: arm64 has only the *at calls.
func legacyChange(*request) change { return change{} }
