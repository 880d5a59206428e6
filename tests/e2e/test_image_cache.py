"""Fetching images, and the cache that keeps them."""

import subprocess

from support import images
from support.images import layer, member, write_layout
from support.site import output_of


def test_each_transport_gives_the_images_files(any_site, registry):
    layout = write_layout(any_site.folder / "layout", layer(member("kept", "one"), member("gone")),
                          layer(member(".wh.gone"), member("added", "two")))
    references = [layout, registry.push(layout, "two-layers")]
    for transport in ("oci-archive", "docker-archive", "dir"):
        references.append(f"{transport}:{any_site.folder / transport}")
        subprocess.run(["skopeo", "copy", "--quiet", layout, references[-1]], check=True)
    for reference in references:
        root = images.pull(any_site, reference)
        assert {path.name: path.read_text() for path in root.iterdir()} == {"kept": "one", "added": "two"}
        assert [image["name"] for image in images.listed(any_site)] in ([reference], [reference + ":latest"])
        output_of(any_site.run("netpolicy", "images", "remove", reference))
        images.assert_store_is_empty(any_site)
