about: Downloads from PyPI
allow:
  - { url: https://pypi.org, methods: [GET, HEAD] }
  - { url: https://files.pythonhosted.org, methods: [GET, HEAD] }
