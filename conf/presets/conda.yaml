about: Downloads from your conda channels
mirrors: conda
env: { CONDA_SSL_VERIFY: /etc/ssl/certs/ca-certificates.crt, MAMBA_SSL_VERIFY: /etc/ssl/certs/ca-certificates.crt }
allow:
  - { url: "{mirror}", methods: [GET, HEAD], auth: bearer }
