package mcpserver

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // Each of these registers its format with package image.
	"image/jpeg"
	_ "image/png"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp"
)

const (
	// maxImageFile and maxPixels bound the memory that a sandbox can make this program use.
	maxImageFile, maxPixels = 32 << 20, 50_000_000
	// A model's API rejects the whole conversation if one image in it is too large or is corrupt. So every image is
	// decoded as a check, and one that exceeds maxShownBytes or maxShownSide is scaled down to fit in scaledSide
	// pixels.
	maxShownBytes, maxShownSide, scaledSide = 3 << 20, 8000, 1800
)

var errBadImage = errors.New("it starts like an image, but cannot be decoded")

// startOfScan is the marker that begins each scan of a JPEG. maxScans is several times the number of scans in a normal
// progressive JPEG, because the marker's two bytes can also occur in metadata.
const startOfScan, maxScans = "\xff\xda", 100

// decoding allows only one image to be decoded at a time, to limit memory use.
var decoding sync.Mutex

func looksLikeImage(head []byte) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, http.DetectContentType(head))
}

// showImage converts an image file to MCP content that a model accepts, and returns a caption for it.
func showImage(file []byte) (_ *mcp.ImageContent, caption string, err error) {
	size, format, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, "", fmt.Errorf("%w: %w", errBadImage, err)
	}
	if int64(size.Width)*int64(size.Height) > maxPixels {
		return nil, "", fmt.Errorf("the image has %d by %d pixels, and at most %d million are shown; scale it down with a command, "+
			"or set base64 to read its bytes", size.Width, size.Height, maxPixels/1_000_000)
	}
	// Limit a JPEG's scans, because each one is a pass over all the pixels and decoding cannot be cancelled.
	if format == "jpeg" && bytes.Count(file, []byte(startOfScan)) > maxScans {
		return nil, "", fmt.Errorf("%w: it has over %d scans", errBadImage, maxScans)
	}
	decoding.Lock()
	defer decoding.Unlock()
	picture, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, "", fmt.Errorf("%w: %w", errBadImage, err)
	}
	if picture.Bounds().Empty() {
		return nil, "", fmt.Errorf("%w: it has no pixels", errBadImage)
	}
	caption = fmt.Sprintf("image/%s, %d by %d pixels, %d bytes", format, size.Width, size.Height, len(file))
	longest := max(size.Width, size.Height)
	if len(file) <= maxShownBytes && longest <= maxShownSide {
		return &mcp.ImageContent{MIMEType: "image/" + format, Data: file}, caption, nil
	}

	fit := func(side int) int { return max(int(int64(side)*int64(min(scaledSide, longest))/int64(longest)), 1) }
	scaled := image.NewRGBA(image.Rect(0, 0, fit(size.Width), fit(size.Height)))
	// Draw on white. JPEG has no transparency, so a transparent background would turn black and hide dark lines.
	draw.Draw(scaled, scaled.Bounds(), image.White, image.Point{}, draw.Src)
	draw.ApproxBiLinear.Scale(scaled, scaled.Bounds(), picture, picture.Bounds(), draw.Over, nil)
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, scaled, &jpeg.Options{Quality: 85}); err != nil {
		return nil, "", err
	}
	caption += fmt.Sprintf(", shown as a JPEG of %d by %d", scaled.Rect.Dx(), scaled.Rect.Dy())
	return &mcp.ImageContent{MIMEType: "image/jpeg", Data: encoded.Bytes()}, caption, nil
}
