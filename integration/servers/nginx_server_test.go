//go:build unix

package servers_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	http1 = "HTTP/1.1"
	http2 = "HTTP/2.0" // over TLS
)

// Relative paths are within nginx's own directory. Answers name the worker
// process and the connection that served them.
const nginxConfig = `
%s
daemon off;
pid nginx.pid;
error_log error.log info;
worker_shutdown_timeout 50ms;
events {}
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	ssl_certificate tls.pem;
	ssl_certificate_key tls.pem;
	server {
		listen %s;
		add_header Nginx-Worker $pid always;
		add_header Nginx-Connection $connection always;
		add_header Nginx-Saw-Encoding $http_transfer_encoding always;
		location / { proxy_pass %s; }
		location @hang_up { return 444; }
		%s
	}
}
`

// nginx is a real nginx on loopback, which stops when its test ends.
type nginx struct {
	url    string
	tls    *tls.Config // trusts its certificate
	master *os.Process
}

// startNginx proxies to upstream, with more directives for the server block.
func startNginx(t *testing.T, protocol, upstream, directives string) *nginx {
	t.Helper()
	program, dir, address := findNginx(t), t.TempDir(), freeAddress(t)
	n := &nginx{url: "http://" + address, tls: writeCertificate(t, filepath.Join(dir, "tls.pem"))}
	listen, user := address, ""
	if protocol == http2 {
		n.url, listen = "https://"+address, address+" ssl http2"
	}
	if os.Geteuid() == 0 {
		user = "user root;" // the default, nobody, cannot enter dir
	}
	config := fmt.Appendf(nil, nginxConfig, user, listen, upstream, directives)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), config, 0o600))

	cmd := exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "error.log")
	require.NoError(t, cmd.Start())
	n.master = cmd.Process
	t.Cleanup(func() {
		_ = n.master.Signal(syscall.SIGTERM)
		if err := cmd.Wait(); err != nil || t.Failed() {
			log, _ := os.ReadFile(filepath.Join(dir, "error.log"))
			t.Errorf("nginx's exit error: %v; its log ends:\n%s", err, log[max(len(log)-4000, 0):])
		}
	})
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(dir, "nginx.pid")) // written once it listens
		return err == nil
	}, 30*time.Second, 5*time.Millisecond, "nginx did not start")
	return n
}

func findNginx(t *testing.T) string {
	t.Helper()
	// Debian keeps it off a user's PATH.
	for _, name := range []string{"nginx", "/usr/sbin/nginx"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	stop := t.Skip
	if os.Getenv("CI") != "" {
		stop = t.Fatal
	}
	stop("nginx is not on PATH; install it with: apt-get install nginx, or brew install nginx")
	return ""
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

// writeCertificate saves httptest's certificate for 127.0.0.1, with its key.
func writeCertificate(t *testing.T, path string) *tls.Config {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	text := append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(path, text, 0o600))

	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	return &tls.Config{RootCAs: roots}
}
