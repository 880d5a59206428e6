about: Downloads from your apt sources
mirrors: apt
with_image: [ubuntu]
ro: [/etc/apt/trusted.gpg, /etc/apt/trusted.gpg.d, /etc/apt/keyrings]
allow:
  - { url: "{mirror}", methods: [GET, HEAD], auth: bearer }
