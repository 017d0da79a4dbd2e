"""What a primitive's material shows. glTF's colours are linear, and those of images are sRGB."""

from typing import NamedTuple

import numpy as np

from homolog.io.gltf.asset import Asset, Entry
from homolog.io.packing import REPEAT, Tile, flat_tile
from homolog.io.textures import flip_v


class Paint(NamedTuple):
    factor: tuple[float, ...]  # linear red, green and blue, and alpha
    image: int | None = None
    wrap: tuple[int, ...] = ()
    opaque: bool = True  # whether the image's alpha is ignored

    def tile(self, image: np.ndarray | None) -> Tile:
        if image is None:
            return flat_tile(to_srgb(np.array(self.factor[:3])) / 255)
        levels = np.arange(256)
        tables = [to_srgb(to_linear(levels) * share) for share in self.factor[:3]]
        alpha = np.full(256, 255) if self.opaque else levels * np.clip(self.factor[3], 0, 1)
        tables.append(alpha.round().astype(np.uint8))
        for channel, table in enumerate(tables[: image.shape[2]]):
            if (table != levels).any():
                image = image.copy()
                image[..., channel] = table[image[..., channel]]
        return Tile(image, self.wrap)


def to_linear(colors: np.ndarray) -> np.ndarray:
    """Bytes of sRGB as shares of the full light."""
    shares = np.arange(256) / 255
    return np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)[colors]


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = np.nan_to_num(linear).clip(0, 1)
    shares = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return (255 * shares).round().astype(np.uint8)


def plain_material() -> Entry:
    """glTF's own default is bare metal, which is nearly black without surroundings to mirror."""
    return {"pbrMetallicRoughness": {"metallicFactor": 0}, "doubleSided": True}


def set_texture(material: Entry, texture: int, image: np.ndarray) -> None:
    material.setdefault("pbrMetallicRoughness", {})["baseColorTexture"] = {"index": texture}
    if image.shape[2] == 4 and image[..., 3].min() < 255 and material.get("alphaMode") != "BLEND":
        material["alphaMode"] = "MASK"  # which, unlike blending, needs no sorting of faces


def paint_of(asset: Asset, primitive: Entry, count: int) -> tuple[Paint, np.ndarray | None]:
    """Its paint, and the UV of each of its `count` vertices."""
    material = asset.item("materials", primitive["material"]) if "material" in primitive else {}
    surface = material.get("pbrMetallicRoughness", {})
    use, factor = surface.get("baseColorTexture"), surface.get("baseColorFactor")
    glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness")
    if glossy and not use:
        use, factor = glossy.get("diffuseTexture"), glossy.get("diffuseFactor", factor)
    red, green, blue, alpha, *_ = *map(float, factor or (1, 1, 1)), 1.0
    paint, uv = Paint((red, green, blue, alpha)), _uv(asset, primitive, use or {}, count)
    if use and uv is not None:
        texture = asset.item("textures", use["index"])
        holders = (texture, *texture.get("extensions", {}).values())
        sampler = asset.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        paint = paint._replace(
            image=next((int(holder["source"]) for holder in holders if "source" in holder), None),
            wrap=tuple(int(sampler.get(key, REPEAT)) for key in ("wrapS", "wrapT")),
            opaque=material.get("alphaMode", "OPAQUE") == "OPAQUE",
        )
    return paint, uv


def _uv(asset: Asset, primitive: Entry, use: Entry, count: int) -> np.ndarray | None:
    change = use.get("extensions", {}).get("KHR_texture_transform", {})
    number = primitive["attributes"].get(
        f"TEXCOORD_{change.get('texCoord', use.get('texCoord', 0))}"
    )
    if number is None:
        return None
    uv = asset.array(number, count)
    if change:
        cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
        uv = (uv * change.get("scale", 1)) @ [[cos, -sin], [sin, cos]] + change.get("offset", 0)
    return flip_v(uv)
