about: Downloads from Ubuntu's public archives
each: [archive.ubuntu.com, security.ubuntu.com, ports.ubuntu.com]
allow:
  - { url: "http://{each}", methods: [GET, HEAD] }
  - { url: "https://{each}", methods: [GET, HEAD] }
