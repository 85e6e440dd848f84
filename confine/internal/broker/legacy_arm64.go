package broker

// decodeLegacyChange knows no call: arm64 has only the *at family.
func decodeLegacyChange(*request) (c change, known bool) { return change{}, false }
