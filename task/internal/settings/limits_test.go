package settings

import "testing"

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"4GiB": 4 << 30, "4 gib": 4 << 30, "4G": 4 << 30, "4GB": 4e9, "1.5GiB": 3 << 29, "512MiB": 512 << 20, "100": 100, "1T": 1 << 40,
	} {
		if got, isSize := parseSize(text); got != want || !isSize {
			t.Errorf("%q is %d, want %d", text, got, want)
		}
	}
	for _, text := range []string{"", "GiB", "-1GiB", "1e3", "1,5GiB", "50%", "1.2.3M", "9999999TiB", "4\u00a0GiBs"} {
		if got, isSize := parseSize(text); isSize {
			t.Errorf("%q is %d, want no size", text, got)
		}
	}
}
