//! Each user's in-app messages: a note that points to the delivery, and another for as long as it is unread.

use runbell_engine::DeliveryId;
use runbell_store::{Delivery, Folder, Note, Page, Reader, Result, Shelf};

#[derive(Clone, Copy)]
pub struct Inbox {
    all: Folder,
    unread: Folder,
}

impl Inbox {
    pub fn of(user: &str) -> Self {
        let user = user.to_lowercase();
        Self { all: Shelf::Inbox.folder(&user), unread: Shelf::Unread.folder(&user) }
    }

    pub(crate) fn put(&self, id: DeliveryId) -> [Note; 2] {
        [Note::new(self.all, id.0, &()), self.mark(id, false)]
    }

    pub fn mark(&self, id: DeliveryId, read: bool) -> Note {
        Note { folder: self.unread, item: id.0, value: (!read).then(Vec::new) }
    }

    pub fn has(&self, store: &dyn Reader, id: DeliveryId) -> Result<bool> {
        Ok(store.note_at::<()>(self.all, id.0)?.is_some())
    }

    /// Newest first.
    pub fn unread(&self, store: &dyn Reader, page: Page<DeliveryId>) -> Result<Vec<DeliveryId>> {
        ids(store, self.unread, page)
    }

    /// Newest first, each with whether it has been read.
    pub fn messages(
        &self,
        store: &dyn Reader,
        only_unread: bool,
        page: Page<DeliveryId>,
    ) -> Result<Vec<(Delivery, bool)>> {
        let unread = self.unread(store, page)?;
        let listed = if only_unread { unread.clone() } else { ids(store, self.all, page)? };
        let load = |id| Ok(store.delivery(id)?.map(|delivery| (delivery, !unread.contains(&id))));
        listed.into_iter().map(load).filter_map(Result::transpose).collect()
    }
}

fn ids(store: &dyn Reader, folder: Folder, page: Page<DeliveryId>) -> Result<Vec<DeliveryId>> {
    let notes = store.notes(folder, Page { before: page.before.map(|id| id.0), limit: page.limit })?;
    Ok(notes.iter().map(|note| DeliveryId(note.item)).collect())
}
