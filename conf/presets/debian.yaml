about: Downloads from Debian's public archives
each: [apt.mirror.test, security.mirror.test]
allow:
  - { url: "http://{each}", methods: [GET, HEAD] }
  - { url: "https://{each}", methods: [GET, HEAD] }
