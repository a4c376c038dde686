package fakerouter

import (
	"io"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// portForwardTo serves port-forwards of one connection each, over SPDY only.
func portForwardTo(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
			return
		}
		streams := make(chan httpstream.Stream, 2)
		tunnel := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
			go func() { <-replied; streams <- stream }()
			return nil
		})
		if tunnel == nil {
			return
		}
		defer tunnel.Close()
		byType := map[string]httpstream.Stream{}
		for len(byType) < 2 {
			select {
			case stream := <-streams:
				byType[stream.Headers().Get(corev1.StreamType)] = stream
			case <-tunnel.CloseChan():
				return
			}
		}
		forward(address, byType[corev1.StreamTypeData], byType[corev1.StreamTypeError])
		<-tunnel.CloseChan()
	}
}

func forward(address string, data, problems httpstream.Stream) {
	defer problems.Close()
	defer data.Close()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		_, _ = io.WriteString(problems, err.Error())
		return
	}
	go func() {
		defer conn.Close()
		_, _ = io.Copy(conn, data)
	}()
	_, _ = io.Copy(data, conn)
}
