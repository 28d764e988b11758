package firewall

// LoginScript is for the tests that need a host, and so cannot be in this package.
const LoginScript = loginScript
