"""Turn source images and plans into pixels. Renderers know the primitives of a plan, and no effect."""
