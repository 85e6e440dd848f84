// Package varint decodes the variable-length integer that git uses for offsets
// in packs and for names in an index of version 4.
package varint

// maxLength keeps a value within 63 bits.
const maxLength = 8

// Decode returns the number at the start of data, and its length in bytes. For
// empty data the number is negative.
//
// Each byte gives seven bits, the highest first, and its top bit says that
// another byte follows. Each continuation also adds one, so that no number has
// two encodings.
func Decode(data []byte) (value, length int) {
	value = -1
	for _, b := range data[:min(len(data), maxLength)] {
		value = (value+1)<<7 | int(b&0x7f)
		length++
		if b&0x80 == 0 {
			break
		}
	}
	return value, length
}
