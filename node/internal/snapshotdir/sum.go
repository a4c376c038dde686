package snapshotdir

import (
	"context"
	"hash/crc32"
	"io"

	"golang.org/x/sync/errgroup"
)

const (
	// A large file is summed in this many sections at once, which keeps several processors or the disk's queue busy.
	maxSections     = 4
	minSectionBytes = 8 << 20
)

// sumOf returns the checksum of the first size bytes of r, and how many of them there were.
func sumOf(ctx context.Context, r io.ReaderAt, size int64) (read int64, sum uint32, err error) {
	count := min(max(size/minSectionBytes, 1), maxSections)
	sizes, sums := make([]int64, count), make([]uint32, count)
	var group errgroup.Group
	for i := range count {
		from, to := size*i/count, size*(i+1)/count
		group.Go(func() (err error) {
			sizes[i], sums[i], err = copySummed(ctx, io.Discard, io.NewSectionReader(r, from, to-from))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, 0, err
	}
	for i := range count {
		read, sum = read+sizes[i], joinSums(sum, sums[i], sizes[i])
	}
	return read, sum, nil
}

// joinSums returns the CRC-32C of two texts in a row. Each byte of the second multiplies the first's sum by x^8.
func joinSums(first, second uint32, secondBytes int64) uint32 {
	for power := uint32(1 << (31 - 8)); secondBytes > 0; power, secondBytes = multiply(power, power), secondBytes>>1 {
		if secondBytes&1 != 0 {
			first = multiply(first, power)
		}
	}
	return first ^ second
}

// multiply returns the product of two polynomials modulo that of CRC-32C. The highest bit stands for x^0.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^(b&1)*crc32.Castagnoli {
		product ^= (a >> 31) * b
	}
	return product
}
