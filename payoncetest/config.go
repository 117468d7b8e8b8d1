package payoncetest

import "github.com/payonce/payonce"

// Config returns a client configuration with a sandbox account at each
// provider, both at baseURL. It suits a simulator that listens in another
// process or behind a proxy.
func Config(baseURL string) payonce.Config {
	return payonce.Config{
		Aeses: payonce.Account{APIKey: "sk_test_simulated_aeses", Namespace: "payoncetest", BaseURL: baseURL},
		Leeri: payonce.Account{APIKey: "sk_test_simulated_leeri", Namespace: "payoncetest", BaseURL: baseURL},
	}
}

// Config returns a client configuration that reaches the simulator in memory.
// Its host cannot be resolved, so replacing its Transport reaches nobody.
func (s *Simulator) Config() payonce.Config {
	config := Config("https://simulator.invalid")
	config.Transport = s
	return config
}

// Config returns a client configuration that reaches the server through the
// client's default transport.
func (s *Server) Config() payonce.Config {
	return Config(s.URL)
}
