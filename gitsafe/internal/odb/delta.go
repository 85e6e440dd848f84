package odb

import "encoding/binary"

// patch applies a delta, as gitformat-pack(5) describes it. It allocates once,
// where go-git's PatchDelta grows a buffer and so copies a large file many times.
func patch(source, delta []byte) ([]byte, error) {
	var sizes [2]uint64 // of the source and the target
	for i := range sizes {
		var n int
		if sizes[i], n = binary.Uvarint(delta); n <= 0 {
			return nil, errMalformed
		}
		delta = delta[n:]
	}
	if sizes[0] != uint64(len(source)) {
		return nil, errMalformed
	}
	// The stated size is believed only as far as it is plausible.
	target := make([]byte, 0, min(sizes[1], uint64(len(source)+len(delta))))
	for len(delta) > 0 {
		var piece []byte
		if piece, delta = nextPiece(source, delta); len(piece) == 0 || uint64(len(target)+len(piece)) > sizes[1] {
			return nil, errMalformed
		}
		target = append(target, piece...)
	}
	if uint64(len(target)) != sizes[1] {
		return nil, errMalformed
	}
	return target, nil
}

// nextPiece returns what a delta's first instruction inserts or copies, or nothing if it is malformed.
func nextPiece(source, delta []byte) (piece, rest []byte) {
	instruction, rest := int(delta[0]), delta[1:]
	if instruction < 0x80 {
		if instruction > len(rest) {
			return nil, nil
		}
		return rest[:instruction], rest[instruction:]
	}
	var fields [8]byte // the offset and the size
	for i := range 7 {
		if instruction&(1<<i) == 0 {
			continue
		}
		if len(rest) == 0 {
			return nil, nil
		}
		fields[i], rest = rest[0], rest[1:]
	}
	offset, size := int(binary.LittleEndian.Uint32(fields[:])), int(binary.LittleEndian.Uint32(fields[4:]))
	if size == 0 {
		size = 1 << 16
	}
	if offset+size > len(source) {
		return nil, nil
	}
	return source[offset : offset+size], rest
}
