package settings

import _ "embed"

// Schema is the JSON Schema of taskr.toml.
//
//go:embed taskr.schema.json
var Schema string
