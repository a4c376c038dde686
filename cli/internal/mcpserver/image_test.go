package mcpserver

import (
	"bytes"
	"encoding/base64"
	"errors"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func encode(t testing.TB, encoder func(io.Writer, image.Image) error, picture image.Image) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := encoder(&file, picture); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func smallImages(t testing.TB) map[string][]byte {
	dot := image.NewGray(image.Rect(0, 0, 1, 1))
	webp, _ := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	return map[string][]byte{
		"image/png":  encode(t, png.Encode, dot),
		"image/jpeg": encode(t, func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) }, dot),
		"image/gif":  encode(t, func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) }, dot),
		"image/webp": webp,
	}
}

func TestSmallImagesAreShownUnchangedAndDamagedOnesAreNot(t *testing.T) {
	for kind, file := range smallImages(t) {
		shown, caption, err := showImage(file)
		if err != nil || !looksLikeImage(file) || shown.MIMEType != kind || !bytes.Equal(shown.Data, file) || !strings.HasPrefix(caption, kind+", 1 by 1") {
			t.Errorf("%s: got %+v, %q, %v", kind, shown, caption, err)
		}
		if _, _, err := showImage(file[:len(file)-6]); !errors.Is(err, errBadImage) {
			t.Errorf("%s, cut short: %v", kind, err)
		}
	}
}

func TestLargeImagesAreScaledToWhatAModelTakes(t *testing.T) {
	// Opaque noise is the worst case for the size of a JPEG.
	noise := image.NewNRGBA(image.Rect(0, 0, scaledSide, scaledSide))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	for i := 3; i < len(noise.Pix); i += 4 {
		noise.Pix[i] = 255
	}
	for want, picture := range map[string]image.Image{"1800 by 1800": noise, "1 by 1800": image.NewNRGBA(image.Rect(0, 0, 2, 9000))} {
		shown, caption, err := showImage(encode(t, (&png.Encoder{CompressionLevel: png.NoCompression}).Encode, picture))
		if err != nil || !strings.HasSuffix(caption, "JPEG of "+want) || len(shown.Data) > maxShownBytes {
			t.Fatalf("want %s: got %q, %v", want, caption, err)
		}
		scaled, err := jpeg.Decode(bytes.NewReader(shown.Data))
		if err != nil {
			t.Fatal(err)
		}
		if red, _, _, _ := scaled.At(0, 0).RGBA(); picture != noise && red < 0xf000 {
			t.Errorf("a clear background became %v", scaled.At(0, 0))
		}
	}
}

func TestAnImageThatClaimsTooManyPixelsIsNotDecoded(t *testing.T) {
	if _, _, err := showImage([]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00")); err == nil || !strings.Contains(err.Error(), "65535 by 65535 pixels") {
		t.Errorf("got %v", err)
	}
}
