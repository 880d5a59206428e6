about: Go modules
allow:
  - { url: https://proxy.golang.org, methods: [GET, HEAD] }
  - { url: https://sum.golang.org, methods: [GET, HEAD] }
  # Large modules are redirected here.
  - { url: https://storage.googleapis.com/proxy-golang-org-prod, methods: [GET, HEAD] }
