"""Cross-matching by brute force, on unit vectors."""

import numpy as np


def separations(ra1, dec1, ra2, dec2):
    """Degrees between each first and each second position."""

    def vectors(ra, dec):
        ra, dec = np.radians(ra), np.radians(dec)
        return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], -1)

    a, b = vectors(ra1, dec1)[:, None], vectors(ra2, dec2)[None]
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1)))


def field(rng, n, ra, dec, size):
    """Random positions within about `size` degrees of a centre, which may be a pole."""
    dec = dec + rng.uniform(-size, size, n)
    dec = np.where(abs(dec) > 90, np.sign(dec) * 180 - dec, dec)
    reach = min(180, size / np.cos(np.radians(abs(dec).max())))
    return (ra + rng.uniform(-reach, reach, n)) % 360, dec
