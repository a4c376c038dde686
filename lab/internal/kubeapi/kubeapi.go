// Package kubeapi is a minimal Kubernetes client for the lab's nodes. The full client in client-go would add minutes to
// the first build of the lab.
package kubeapi

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// Client calls an API server as the only user of a kubeconfig.
type Client struct {
	server string
	http   *http.Client
}

type kubeconfig struct {
	Clusters []struct {
		Cluster struct {
			Server string `json:"server"`
			CA     []byte `json:"certificate-authority-data"`
		} `json:"cluster"`
	} `json:"clusters"`
	Users []struct {
		User struct {
			Certificate []byte `json:"client-certificate-data"`
			Key         []byte `json:"client-key-data"`
		} `json:"user"`
	} `json:"users"`
}

// New reads a kubeconfig that kubeadm wrote.
func New(file string) (*Client, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var config kubeconfig
	if err := yaml.Unmarshal(data, &config); err != nil {
		return nil, err
	}
	if len(config.Clusters) != 1 || len(config.Users) != 1 {
		return nil, fmt.Errorf("%s must hold one cluster and one user", filepath.Base(file))
	}
	cluster, user := config.Clusters[0].Cluster, config.Users[0].User
	certificate, err := tls.X509KeyPair(user.Certificate, user.Key)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cluster.CA)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}}}
	return &Client{server: cluster.Server, http: &http.Client{Transport: transport}}, nil
}

// Get decodes the object or list at path into out.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	body, err := c.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(out)
}

// Do sends a request whose answer matters only as success or failure.
func (c *Client) Do(ctx context.Context, method, path string, object []byte) error {
	body, err := c.open(ctx, method, path, object)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	return err
}

// Watch calls changed for each object at path and then for each change, until the server ends the watch.
func (c *Client) Watch(ctx context.Context, path string, changed func()) error {
	body, err := c.open(ctx, http.MethodGet, path+"?watch=true", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for events := bufio.NewReader(body); ; changed() {
		if _, err := events.ReadBytes('\n'); err != nil {
			return err
		}
	}
}

func (c *Client) open(ctx context.Context, method, path string, object []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 2048))
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reason)
	}
	return response.Body, nil
}
