about: Downloads from crates.io
allow:
  - { url: https://index.crates.io, methods: [GET, HEAD] }
  - { url: https://static.crates.io, methods: [GET, HEAD] }
  - { url: https://crates.io/api/v1/crates, methods: [GET, HEAD] }
